#pragma once

#include "engine/engine.hpp"

// Under `allkeys-*` Redis could evict one shard, so only an `evictable` rule takes writes there.
namespace keyfan::bloom {

/// Whether a write may go ahead without `check_policy`.
bool is_cleared(Engine& engine, const LiveRule& rule);

/// Fails with the refusal if the rule takes no writes on this cluster. While nothing speaks against
/// that, a write waits for no node but its key's own, and for that only at first or if it `creates` a filter.
io::Task<> check_policy(Engine& engine, Call call, const LiveRule& rule, bool creates);

}  // namespace keyfan::bloom
