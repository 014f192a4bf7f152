#include "insight/advice/finding.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "cluster/slot.hpp"
#include "config/glob.hpp"
#include "config/matcher.hpp"
#include "insight/advice/adviser.hpp"

namespace keyfan::advice {
namespace {

using config::Rule;
using config::Strategy;

/// Redis's default `hash-max-listpack-value`.
constexpr std::size_t longest_packed = 64;
constexpr std::size_t fewest_witnesses = 10;
constexpr double least_tiny_share = 0.8;
/// Fewer hot keys of one shape say nothing about its other keys.
constexpr std::size_t fewest_hot_for_pattern = 3;
/// Each pattern is tried on every name in the cluster.
constexpr std::size_t most_with_patterns = 100;

bool splits(const Rule& rule, Problem problem) {
  if (rule.strategy == Strategy::automatic) return true;
  if (problem == Problem::big_string || problem == Problem::big_bitmap)
    return rule.strategy == Strategy::chunked_string || rule.strategy == Strategy::sharded_bitmap;
  Rule wanted;
  add_remedy(wanted, problem);
  return rule.strategy == wanted.strategy;
}

bool spreads_reads(const Rule& rule) {
  return rule.cache || rule.top || rule.strategy == Strategy::replicated;
}

std::vector<std::string_view> names_of(const std::vector<Key>& keys) {
  std::vector<std::string_view> names;
  names.reserve(keys.size());
  for (const Key& key : keys) names.emplace_back(key.name);
  return names;
}

class Finder {
 public:
  Finder(const Standing& standing, const config::Thresholds& warn_at, std::span<const std::string_view> names)
      : standing_(standing), warn_at_(warn_at), shapes_(names) {}

  void add_crowds(const Census& census) {
    std::map<Shape, std::vector<Key>> groups;
    for (const auto& [rank, key] : census.sample()) groups[shapes_.of(key.name)].push_back(key);
    for (auto& [shape, keys] : groups) {
      const auto sampled = static_cast<double>(keys.size());
      const std::size_t prefix = config::split_glob(shape).prefix.size();
      std::erase_if(keys, [&](const Key& key) {
        return key.type != "string" || key.expires || key.length > longest_packed ||
               key.name.size() > prefix + longest_packed;
      });
      const auto tiny = static_cast<double>(keys.size());
      // The sample may fall short; the audit counts exactly.
      if (keys.size() < fewest_witnesses || tiny < least_tiny_share * sampled ||
          tiny * census.weight() < 0.8 * smallest_crowd)
        continue;
      // A bucket lies in its keys' slot, so those with a common hash tag would overfill a few.
      std::set<cluster::Slot> slots;
      for (const Key& key : keys) slots.insert(cluster::slot_of(key.name));
      if (4 * slots.size() < keys.size()) continue;

      const Rule* rule = rule_of(keys[0].name);
      if (rule != nullptr &&
          (rule->strategy == Strategy::packed_strings || rule->strategy == Strategy::grouped_strings))
        continue;
      Finding& crowd = findings_.all.emplace_back(Finding{shape, "string", std::move(keys)});
      crowd.tiny_share = tiny / sampled;
      if (rule != nullptr) crowd.hidden_by = *rule;
    }
  }

  /// Takes the worst keys first.
  void add(const Key& key) {
    const Rule* rule = rule_of(key.name);
    auto [big, heat, remark, stays_whole] =
        diagnose(key, is_hot(key, warn_at_), warn_at_, rule == nullptr ? Strategy::none : rule->strategy);
    // A split key's own name holds a stream.
    if (key.type == "stream" && (rule == nullptr || key.is_big())) {
      if (key.is_big() || is_hot(key, warn_at_)) {
        findings_.beyond_help.emplace_back(
            key, "No strategy splits a stream. Trim it with MAXLEN, or have the application use several.");
      }
      return;
    }
    if (stays_whole || (!big && !remark.empty() && rule == nullptr))
      findings_.beyond_help.emplace_back(key, remark);
    if (!big && !heat) return;
    if (rule != nullptr && big && splits(*rule, *big)) big.reset();
    if (rule != nullptr && (heat == Problem::hot_writes ? !big : spreads_reads(*rule))) heat.reset();
    if (!big && !heat) {
      if (!stays_whole) ++findings_.helped;
      return;
    }
    const Shape shape = shapes_.of(key.name);
    const auto [place, is_new] =
        places_.try_emplace({shape, key.type, big.has_value(), heat, rule}, findings_.all.size());
    if (is_new) findings_.all.push_back({shape, key.type, {}, big, heat});
    Finding& finding = findings_.all[place->second];
    finding.keys.push_back(key);
    if (big && !remark.empty() && !finding.remark) finding.remark = {key.name, remark};
    if (rule != nullptr) finding.hidden_by = *rule;
  }

  Findings finish() {
    std::ranges::stable_partition(findings_.all, [](const Finding& finding) { return !finding.heat; });
    std::size_t with_patterns = 0;
    for (Finding& finding : findings_.all) {
      // Under a wide `replicated` rule, every key that is read gets copies.
      const bool too_few = finding.heat && finding.keys.size() < fewest_hot_for_pattern;
      if (finding.hidden_by || too_few || finding.heat == Problem::hot_bytes) continue;
      for (Globs& globs : globs_of(finding.shape, names_of(finding.keys))) {
        if (!could_hide_a_rule(globs)) finding.patterns.push_back({std::move(globs)});
      }
      if (!finding.patterns.empty() && ++with_patterns == most_with_patterns) break;
    }
    return std::move(findings_);
  }

 private:
  [[nodiscard]] const Rule* rule_of(std::string_view name) const {
    const auto in_file = file_matcher_.find(name);
    if (in_file && standing_.file[*in_file].strategy == Strategy::none) return &standing_.file[*in_file];
    const auto recorded = record_matcher_.find(name);
    if (recorded) return &standing_.recorded[*recorded];
    return in_file ? &standing_.file[*in_file] : nullptr;
  }

  /// The advice may be included before another file.
  [[nodiscard]] bool could_hide_a_rule(const Globs& globs) const {
    for (const Rule& rule : standing_.file) {
      for (const std::string& theirs : rule.match) {
        if (std::ranges::any_of(globs,
                                [&](const std::string& own) { return config::glob_covers(own, theirs); }))
          return true;
      }
    }
    return false;
  }

  const Standing& standing_;
  config::Thresholds warn_at_;
  Shapes shapes_;
  config::Matcher file_matcher_{standing_.file};
  config::Matcher record_matcher_{standing_.recorded};
  Findings findings_;
  std::map<std::tuple<Shape, std::string, bool, std::optional<Problem>, const Rule*>, std::size_t> places_;
};

}  // namespace

Findings find_problems(const Census& census, std::span<const Key> busy, const Standing& standing,
                       const config::Thresholds& warn_at) {
  std::vector<Key> keys(busy.begin(), busy.end());
  std::ranges::stable_sort(keys, std::greater{}, &Key::requests);
  std::set<std::string_view> known;
  for (const Key& key : busy) known.insert(key.name);
  for (const auto& [size, key] : std::views::reverse(census.big())) {
    if (known.insert(key.name).second) keys.push_back(key);
  }
  for (const auto& [rank, key] : census.sample()) known.insert(key.name);

  Finder finder{standing, warn_at, std::vector(known.begin(), known.end())};
  finder.add_crowds(census);
  for (const Key& key : keys) finder.add(key);
  return finder.finish();
}

}  // namespace keyfan::advice
