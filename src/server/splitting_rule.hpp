#pragma once

#include "strategies/engine.hpp"
#include "strategies/strategy.hpp"

namespace keyfan::server {

/// The first splitting or packing rule that one of the command's keys is under, or null.
inline const parts::LiveRule* splitting_rule(const strategies::Engine& engine, const strategies::Call& call) {
  for (const cluster::KeyPosition& key : call.keys) {
    const parts::LiveRule* rule = engine.rules()->find(call.words[key.word]);
    if (rule == nullptr) continue;
    const strategies::Strategy& strategy = strategies::strategy_of(*rule);
    if (strategy.splits || strategy.packs) return rule;
  }
  return nullptr;
}

}  // namespace keyfan::server
