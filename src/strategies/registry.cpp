#include <algorithm>
#include <vector>

#include "strategies/bloom/bloom.hpp"
#include "strategies/bucketed/hash.hpp"
#include "strategies/bucketed/set.hpp"
#include "strategies/bucketed/sorted/zset.hpp"
#include "strategies/chunked/chunked.hpp"
#include "strategies/grouped/grouped.hpp"
#include "strategies/packed/packed.hpp"
#include "strategies/replicated/replicated.hpp"
#include "strategies/segmented/segmented.hpp"
#include "strategies/strategy.hpp"

namespace keyfan::strategies {

std::span<const Strategy> all_strategies() {
  static const std::vector<Strategy> rows{
      bucketed::hash(),       bucketed::set(),    bucketed::sorted::strategy(),
      segmented::list(),      chunked::string(),  chunked::bitmap(),
      bloom::strategy(),      packed::strategy(), grouped::strategy(),
      replicated::strategy(),
  };
  return rows;
}

const Strategy& strategy_of(const LiveRule& rule) {
  return *std::ranges::find(all_strategies(), rule.strategy, &Strategy::name);
}

const Strategy* strategy_of(parts::Kind kind) {
  for (const Strategy& strategy : all_strategies()) {
    if (strategy.splits && strategy.kind == kind) return &strategy;
  }
  return nullptr;
}

}  // namespace keyfan::strategies
