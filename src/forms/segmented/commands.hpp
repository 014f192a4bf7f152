#pragma once

#include "engine/engine.hpp"
#include "forms/splitting/rounds.hpp"

// The commands of a split list.
namespace keyfan::segmented {

/// LPUSH, RPUSH, their X forms, and LLEN, which pushes nothing.
Reply push(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
/// The Round of pushes, pops, LTRIM and LLEN: one script. It takes the commands that `suits_round`.
io::Task<splitting::Frames> at_ends_together(Engine& engine, std::span<const Call> calls);
bool suits_round(const Call& call);
Reply pop(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
Reply trim(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);

/// LRANGE and LINDEX.
Reply range(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
Reply position(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);

Reply set(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
Reply insert(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
Reply remove(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);

/// Splits a big plain list, and cuts segments from the ends of a split one.
io::Task<double> judge(Engine& engine, std::string key, const LiveRule& rule);

}  // namespace keyfan::segmented
