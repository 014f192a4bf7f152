#pragma once

#include "forms/chunked/split.hpp"
#include "forms/splitting/rounds.hpp"

// The handlers of a split string. Those that write also take a `seen` that showed no key, and create it.
namespace keyfan::chunked {

/// SETBIT, GETBIT, BITFIELD and BITFIELD_RO.
Reply run_fields(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
bool fields_shortcut(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut);

Reply bitcount(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
Reply bitpos(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
Reply getrange(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
Reply string_length(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
/// SETRANGE and APPEND.
Reply write_range(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);

Reply get(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
Reply getdel(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
Reply getex(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
/// SET and its relatives, on a key of any type.
Reply set(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
/// INCR and its relatives.
Reply count(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);

// Rounds. Of several SETs, only the last is written.
io::Task<splitting::Frames> append_together(Engine& engine, std::span<const Call> calls);
io::Task<splitting::Frames> set_together(Engine& engine, std::span<const Call> calls);

}  // namespace keyfan::chunked
