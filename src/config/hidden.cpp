#include "config/hidden.hpp"

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>

#include "config/glob.hpp"
#include "config/words.hpp"

namespace keyfan::config {
namespace {

/// In pairs of pattern bytes: enough for about two thousand short globs with one fixed prefix.
constexpr std::int64_t work_limit = 100'000'000;

struct Glob {
  const Rule* rule;
  std::string_view text;
};

/// Globs in rule order by their fixed prefix. Only those under a prefix of its own can hide a glob.
class EarlierGlobs {
 public:
  void add(const Glob& glob) {
    const std::string prefix = split_glob(glob.text).prefix;
    by_length_[prefix.size()][prefix].push_back(glob);
  }

  /// A glob that covers `narrow`, or null.
  const Glob* covering(std::string_view narrow) {
    const std::string prefix = split_glob(narrow).prefix;
    for (const auto& [length, by_prefix] : by_length_) {
      if (length > prefix.size()) break;
      const auto found = by_prefix.find(std::string_view(prefix).substr(0, length));
      if (found == by_prefix.end()) continue;
      for (const Glob& wide : found->second) {
        work_ += static_cast<std::int64_t>(wide.text.size() * narrow.size());
        if (exhausted()) return nullptr;
        if (glob_covers(wide.text, narrow)) return &wide;
      }
    }
    return nullptr;
  }

  [[nodiscard]] bool exhausted() const { return work_ > work_limit; }

 private:
  std::map<std::size_t, std::map<std::string, std::vector<Glob>, std::less<>>> by_length_;
  std::int64_t work_ = 0;
};

}  // namespace

std::vector<std::string> warn_of_hidden_rules(std::span<const Rule> rules) {
  std::vector<std::string> warnings;
  EarlierGlobs earlier;
  for (const Rule& rule : rules) {
    for (const std::string& glob : rule.match) {
      if (const Glob* wide = earlier.covering(glob)) {
        warnings.push_back(rule.origin + ": warning: " + quote(glob) + " of rule " + quote(rule.name) +
                           " is hidden by " + quote(wide->text) + " of the earlier rule " +
                           quote(wide->rule->name) + " (" + wide->rule->origin +
                           "); the first match wins, so move it up or remove it");
      }
    }
    if (earlier.exhausted()) {
      warnings.push_back(rule.origin +
                         ": warning: too many globs start alike to look for hidden rules from " +
                         "here on; they also slow each request, so give them different fixed prefixes");
      break;
    }
    for (const std::string& glob : rule.match) earlier.add({&rule, glob});
  }
  return warnings;
}

}  // namespace keyfan::config
