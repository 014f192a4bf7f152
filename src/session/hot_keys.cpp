#include "session/hot_keys.hpp"

#include <algorithm>
#include <cmath>

#include "cache/wrappers.hpp"
#include "config/load.hpp"
#include "insight/hot/ranking.hpp"
#include "session/shared.hpp"
#include "session/worker.hpp"

namespace keyfan::server {

RuleFinder::RuleFinder(const Shared& shared)
    : known_(shared.knowledge()), matcher_(known_.file->settings.rules) {}

const config::Rule* RuleFinder::find(std::string_view key) const {
  if (const LiveRule* rule = known_.rules ? known_.rules->find(key) : nullptr) return rule;
  const auto index = matcher_.find(key);
  return index ? &known_.file->settings.rules[*index] : nullptr;
}

const cache::autopilot::Absorbed* Absorption::of(const hot::Row& row, hot::Measure measure) const {
  const auto found = std::ranges::find(keys, row.key, &cache::autopilot::Absorbed::key);
  if (found == keys.end() || measure == hot::Measure::size) return nullptr;
  const cache::autopilot::Account& account = found->each_second;
  const std::uint64_t saved =
      measure == hot::Measure::bytes ? account.bytes_saved() : account.commands_saved();
  return static_cast<double>(saved) > 0.8 * row.figure ? &*found : nullptr;
}

Absorption absorption(const Shared& shared) {
  Absorption all;
  for (const Worker* worker : shared.workers()) {
    cache::autopilot::Autopilot::Report own = worker->caches->autopilot.report();
    all.total += own.total;
    for (cache::autopilot::Absorbed& one : own.lately) {
      const auto found = std::ranges::find(all.keys, one.key, &cache::autopilot::Absorbed::key);
      if (found == all.keys.end()) {
        all.keys.push_back(std::move(one));
      } else {
        found->each_second += one.each_second;
      }
    }
  }
  std::ranges::stable_sort(all.keys, std::greater{}, &cache::autopilot::Absorbed::worth);
  return all;
}

std::string text_of(const cache::autopilot::Absorbed& absorbed) {
  return "The autopilot absorbs it (" + absorbed.way + "), which saves Redis " +
         std::to_string(absorbed.each_second.commands_saved()) + " commands and " +
         std::to_string(absorbed.each_second.bytes_saved()) + " bytes a second.";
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
