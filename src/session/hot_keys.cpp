#include "session/hot_keys.hpp"

#include <cmath>

#include "config/load.hpp"
#include "insight/hot/ranking.hpp"
#include "session/shared.hpp"

namespace keyfan::server {

RuleFinder::RuleFinder(const Shared& shared)
    : known_(shared.knowledge()), matcher_(known_.file->settings.rules) {}

const config::Rule* RuleFinder::find(std::string_view key) const {
  if (const LiveRule* rule = known_.rules ? known_.rules->find(key) : nullptr) return rule;
  const auto index = matcher_.find(key);
  return index ? &known_.file->settings.rules[*index] : nullptr;
}

std::vector<WorstKey> worst_keys(const Shared& shared, hot::Measure measure, std::size_t count) {
  const RuleFinder rules{shared};
  std::vector<WorstKey> keys;
  for (hot::Row& row : shared.sketches.worst(measure, std::chrono::steady_clock::now())) {
    if (keys.size() == count) break;
    const config::Rule* rule = rules.find(row.key);
    keys.push_back(
        {std::move(row.key), std::llround(std::ceil(row.figure)), rule != nullptr ? rule->name : ""});
  }
  return keys;
}

}  // namespace keyfan::server
