#include "insight/advice/rule_file.hpp"

#include <algorithm>
#include <set>

#include "config/glob.hpp"
#include "insight/advice/wording.hpp"
#include "io/log.hpp"

namespace keyfan::advice {
namespace {

constexpr std::size_t most_rules = 200;
constexpr std::size_t most_notes = 50;
constexpr std::size_t most_names_in_rule = 20;
/// Half of what the loader reads.
constexpr std::size_t longest_file = std::size_t{1} << 20;

/// Twice the count, rounded up to two figures: the number is recorded, so it leaves room to grow.
std::uint64_t expected_keys(std::uint64_t count) {
  std::uint64_t unit = 1;
  while (2 * count / unit >= 100) unit *= 10;
  return std::min<std::uint64_t>((2 * count + unit - 1) / unit * unit, 4'000'000'000);
}

class Writer {
 public:
  explicit Writer(const Standing& standing) : names_(standing.names.begin(), standing.names.end()) {
    for (const config::Rule& rule : standing.file) names_.insert(rule.name);
  }

  void note(const std::string& first, const std::string& second) {
    if (++note_count_ <= most_notes) notes_ += "#\n# No rule: " + first + "\n#   " + second + "\n";
  }

  void add(const Finding& finding) {
    if (finding.hidden_by) {
      note(finding.is_crowd() ? crowd_evidence(finding, 0) : evidence(finding.keys), way_past(finding));
    } else if (rule_count_ == most_rules || named_.size() + patterned_.size() > longest_file) {
      ++left_out_;
    } else if (const Pattern* pattern = safe_pattern(finding)) {
      add_by_pattern(finding, *pattern);
    } else if (finding.is_crowd()) {
      note(crowd_evidence(finding, 0), "They are worth packing, but " + why_no_pattern(finding));
    } else {
      add_by_name(finding);
    }
  }

  [[nodiscard]] std::string text() const {
    const std::size_t left_out = left_out_ + (note_count_ - std::min(note_count_, most_notes));
    std::string text = notes_;
    if (left_out > 0)
      text += "#\n# Left out, to keep this short: " + counted(left_out, "lesser finding") + ".\n";
    // Rules for single keys stand first, since a pattern may match those keys too.
    return text + (rule_count_ == 0 ? "rules: []\n" : "rules:" + named_ + patterned_);
  }

 private:
  [[nodiscard]] const Pattern* safe_pattern(const Finding& finding) const {
    for (const Key& key : finding.keys) {
      if (matches(patterns_, key.name)) return nullptr;
    }
    const auto safe = std::ranges::find(finding.patterns, 0U, &Pattern::strangers);
    return safe == finding.patterns.end() ? nullptr : &*safe;
  }

  static std::string why_no_pattern(const Finding& finding) {
    if (finding.patterns.empty() || finding.patterns.back().strangers == 0)
      return "no pattern sets them apart from other keys and rules.";
    const Pattern& narrowest = finding.patterns.back();
    return "a pattern would also match " + counted(narrowest.strangers, "unrelated key") + ", such as " +
           io::quoted(narrowest.a_stranger) + ".";
  }

  void add_by_pattern(const Finding& finding, const Pattern& pattern) {
    config::Rule rule = rule_for(finding, finding.shape);
    // One of a narrow pattern's globs may lie within an earlier pattern, and would draw a warning.
    for (const std::string& glob : pattern.globs) {
      if (!is_covered(patterns_, glob)) rule.match.push_back(glob);
    }
    const auto tiny = static_cast<std::uint64_t>(static_cast<double>(pattern.members) * finding.tiny_share);
    if (finding.is_crowd()) {
      if (tiny < smallest_crowd) return;
      rule.strategy = config::Strategy::packed_strings;
      rule.layout.expected_keys = expected_keys(pattern.members);
    }
    patterns_.insert(patterns_.end(), rule.match.begin(), rule.match.end());
    patterned_ +=
        entry(rule, finding, finding.is_crowd() ? crowd_evidence(finding, tiny) : evidence(finding.keys),
              gain(finding, rule, tiny), counted(pattern.members, "key") + " now.");
  }

  void add_by_name(const Finding& finding) {
    const auto keys = std::span{finding.keys}.first(std::min(finding.keys.size(), most_names_in_rule));
    config::Rule rule = rule_for(finding, keys.size() == 1 ? alias_of(keys[0].name) : finding.shape);
    for (const Key& key : keys) {
      // Two overlong names can have the same glob.
      std::string glob = literal_glob(key.name);
      if (is_covered(literals_, glob)) continue;
      literals_.push_back(glob);
      rule.match.push_back(std::move(glob));
    }
    if (rule.match.empty()) return;
    std::string reach = keys.size() == 1 ? "only this key" : "only the worst " + counted(keys.size(), "key");
    reach += finding.patterns.empty() ? "." : ", since " + why_no_pattern(finding);
    named_ += entry(rule, finding, evidence(finding.keys), gain(finding, rule, 0), reach);
  }

  static bool is_covered(const Globs& earlier, const std::string& glob) {
    return std::ranges::any_of(earlier,
                               [&](const std::string& wide) { return config::glob_covers(wide, glob); });
  }

  config::Rule rule_for(const Finding& finding, std::string_view subject) {
    config::Rule rule;
    const std::string stem = rule_name(finding.big ? "big" : finding.heat ? "hot" : "tiny", subject);
    rule.name = stem;
    for (int number = 2; !names_.insert(rule.name).second; ++number)
      rule.name = stem + "-" + std::to_string(number);
    if (finding.big) add_remedy(rule, *finding.big);
    if (finding.heat) add_remedy(rule, *finding.heat);
    return rule;
  }

  std::string entry(const config::Rule& rule, const Finding& finding, const std::string& found,
                    const std::string& gained, const std::string& reach) {
    ++rule_count_;
    std::string text = "\n  # Found:   " + found + "\n  # Gain:    " + gained + "\n  # Matches: " + reach;
    if (const std::string uses = whole_uses(rule); !uses.empty()) text += "\n  # Unless:  " + uses;
    if (finding.remark)
      text += "\n  # Check:   " + io::quoted(finding.remark->first) + ": " + finding.remark->second;
    return text + "\n  - " + rule_line(rule) + "\n";
  }

  std::set<std::string> names_;
  Globs literals_;
  Globs patterns_;
  std::string notes_;
  std::string named_;
  std::string patterned_;
  std::size_t note_count_ = 0;
  std::size_t rule_count_ = 0;
  std::size_t left_out_ = 0;
};

}  // namespace

std::string rule_file(const Findings& findings, const Standing& standing,
                      const std::vector<std::string>& remarks) {
  Writer writer{standing};
  for (const Finding& finding : findings.all) writer.add(finding);
  for (const auto& [key, why] : findings.beyond_help) writer.note(evidence({&key, 1}), why);
  std::string head;
  for (const std::string& remark : remarks) head += "# " + remark + "\n";
  if (findings.helped > 0) head += "# The right rule is there for " + counted(findings.helped, "key") + ".\n";
  return head + writer.text();
}

}  // namespace keyfan::advice
