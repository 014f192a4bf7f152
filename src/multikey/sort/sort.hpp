#pragma once

#include "engine/engine.hpp"

/// SORT and SORT_RO whose BY or GET may name a key that is split, packed or grouped. A node would take such a
/// key for absent, so the proxy reads the keys and sorts.
namespace keyfan::sort {

/// It goes by the call's words alone.
bool covers(const RuleSet& rules, const Call& call);

Reply execute(Engine& engine, Call call);

}  // namespace keyfan::sort
