#pragma once

#include "engine/engine.hpp"

// The commands of a split list.
namespace keyfan::segmented {

/// LPUSH, RPUSH, their X forms, and LLEN, which pushes nothing.
Reply push(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
bool push_shortcut(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut);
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
