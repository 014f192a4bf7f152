#include "config/exemptions.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "config/error.hpp"
#include "config/glob.hpp"

namespace keyfan::config {
namespace {

constexpr std::size_t most_pairs = 200'000;

}  // namespace

void note_exemptions(std::span<Rule> rules) {
  std::multimap<std::string, std::string_view, std::less<>> by_prefix;
  std::size_t pairs = 0;
  for (Rule& rule : rules) {
    if (rule.strategy == Strategy::none) {
      if (rule.observe) continue;
      for (const std::string& glob : rule.match) by_prefix.emplace(split_glob(glob).prefix, glob);
      continue;
    }
    if (by_prefix.empty()) continue;
    std::set<std::string_view> found;
    for (const std::string& glob : rule.match) {
      const auto consider = [&](const auto& exemption) {
        if (++pairs > most_pairs)
          throw Error(rule.origin +
                      ": too many globs of rules without a strategy start like those of later rules; use "
                      "fewer, wider ones");
        if (globs_may_overlap(glob, exemption.second)) found.insert(exemption.second);
      };
      // Two globs share a key only if one's fixed prefix starts with the other's.
      const std::string prefix = split_glob(glob).prefix;
      for (std::size_t length = 0; length < prefix.size(); ++length) {
        const auto [first, last] = by_prefix.equal_range(std::string_view{prefix}.substr(0, length));
        std::for_each(first, last, consider);
      }
      for (auto next = by_prefix.lower_bound(prefix);
           next != by_prefix.end() && next->first.starts_with(prefix); ++next)
        consider(*next);
    }
    rule.except.assign(found.begin(), found.end());
  }
}

}  // namespace keyfan::config
