#pragma once

#include "strategies/engine.hpp"

// Under `allkeys-*` Redis could evict one shard, so only an `evictable` rule takes writes there.
namespace keyfan::strategies::bloom {

/// Whether a write may go ahead without `check_policy`.
bool is_cleared(Engine& engine, const LiveRule& rule);

/// Fails with the refusal if the rule takes no writes on this cluster. Once the policy has been found safe,
/// only a write that `creates` a filter waits for the nodes' answers, so that a dead node stops no other.
io::Task<> check_policy(Engine& engine, Call call, const LiveRule& rule, bool creates);

}  // namespace keyfan::strategies::bloom
