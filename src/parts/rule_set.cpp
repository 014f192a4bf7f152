#include "parts/rule_set.hpp"

#include <optional>
#include <utility>

namespace keyfan::parts {
namespace {

config::Matcher matcher_of(const std::vector<LiveRule>& rules) {
  const std::vector<config::Rule> plain(rules.begin(), rules.end());
  return config::Matcher{plain};
}

}  // namespace

struct RuleSet::State {
  State(std::vector<LiveRule> recorded, const std::vector<config::Rule>& file)
      : rules(std::move(recorded)), matcher(matcher_of(rules)) {
    for (const config::Rule& rule : file) exempts.push_back(rule.strategy == config::Strategy::none);
    while (!exempts.empty() && !exempts.back()) exempts.pop_back();
    if (exempts.empty()) return;
    file_matcher.emplace(std::span{file}.first(exempts.size()));
    inactive = rules;
    // Other proxies stop looking for a grouped key's plain form, so no file can keep it plain.
    for (LiveRule& rule : inactive) rule.active &= rule.strategy == config::Strategy::grouped_strings;
  }

  std::vector<LiveRule> rules;
  config::Matcher matcher;

  // These cover the file up to its last rule without a strategy, and are empty if it has none.
  std::vector<bool> exempts;
  std::optional<config::Matcher> file_matcher;
  /// For exempt keys, which a proxy with another file may have split or copied all the same.
  std::vector<LiveRule> inactive;
};

RuleSet::RuleSet(std::vector<LiveRule> recorded, const std::vector<config::Rule>& file)
    : state_(std::make_unique<State>(std::move(recorded), file)) {}

RuleSet::~RuleSet() = default;

const LiveRule* RuleSet::find(std::string_view key) const {
  const auto place = state_->matcher.find(key);
  if (!place) return nullptr;
  // A name without its rule's separator belongs to no object.
  const std::string& separator = state_->rules[*place].layout.separator;
  if (!separator.empty() && key.find(separator) == std::string_view::npos) return nullptr;
  if (state_->file_matcher) {
    const auto in_file = state_->file_matcher->find(key);
    if (in_file && state_->exempts[*in_file]) return &state_->inactive[*place];
  }
  return &state_->rules[*place];
}

const std::vector<LiveRule>& RuleSet::all() const { return state_->rules; }

}  // namespace keyfan::parts
