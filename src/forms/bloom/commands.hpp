#pragma once

#include "engine/engine.hpp"

// The BF commands, on a key that may hold anything. They read its descriptor themselves.
namespace keyfan::bloom {

/// BF.ADD, BF.MADD, BF.INSERT, BF.EXISTS and BF.MEXISTS.
/// `seen` may be null.
Reply run_items(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
Reply reserve(Engine& engine, Call call, const LiveRule& rule, parts::Seen /*unused*/);
/// BF.CARD and BF.INFO.
Reply describe(Engine& engine, Call call, const LiveRule& rule, parts::Seen /*unused*/);

}  // namespace keyfan::bloom
