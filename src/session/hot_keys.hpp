#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cache/autopilot/report.hpp"
#include "config/matcher.hpp"
#include "insight/hot/sketch.hpp"
#include "upkeep/housekeeper.hpp"

namespace keyfan::server {

struct Shared;

/// Finds a key's rule: the one that stores it, or else the first of the file that matches.
class RuleFinder {
 public:
  explicit RuleFinder(const Shared& shared);

  [[nodiscard]] const config::Rule* find(std::string_view key) const;

 private:
  upkeep::Knowledge known_;
  config::Matcher matcher_;
};

struct WorstKey {
  std::string key;
  std::int64_t figure = 0;  ///< Rounded up.
  std::string rule;         ///< Empty if it has none.
};

/// What the autopilot has done on all threads, with the keys that it saves most on first. Any thread may call
/// it.
struct Absorption {
  /// Whether it takes so much of this key's load that a rule would add little.
  [[nodiscard]] const cache::autopilot::Absorbed* of(const hot::Row& row, hot::Measure measure) const;

  cache::autopilot::Account total;
  std::vector<cache::autopilot::Absorbed> keys;
};
Absorption absorption(const Shared& shared);
/// A sentence.
std::string text_of(const cache::autopilot::Absorbed& absorbed);

/// At most `count` keys, of all threads, worst first. Any thread may call it.
std::vector<WorstKey> worst_keys(const Shared& shared, hot::Measure measure, std::size_t count);

}  // namespace keyfan::server
