#include "rules/record.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "config/rules.hpp"
#include "io/log.hpp"

namespace keyfan::rules {
namespace {

using FileRules = std::unordered_map<std::string_view, const config::Rule*>;

FileRules by_name(const std::vector<config::Rule>& file) {
  FileRules rules;
  for (const config::Rule& rule : file) rules.emplace(rule.name, &rule);
  return rules;
}

LiveRule as_obeyed(const RecordedRule& recorded, const FileRules& file) {
  const auto own = file.find(recorded.name);
  LiveRule rule{own != file.end() ? *own->second : config::default_rule(recorded.strategy), recorded.number,
                recorded.state == RuleState::active, recorded.migrated};
  rule.draining = recorded.state == RuleState::draining;
  rule.migrated &= !rule.draining;
  rule.is_in_file = own != file.end();
  rule.name = recorded.name;
  rule.match = recorded.match;
  rule.except = recorded.except;
  rule.strategy = recorded.strategy;
  rule.layout = recorded.layout;
  return rule;
}

}  // namespace

std::uint32_t Record::next_number() const {
  std::uint32_t highest = 0;
  for (const RecordedRule& rule : rules) highest = std::max(highest, rule.number);
  return highest + 1;
}

void Record::add_new(const std::vector<config::Rule>& file, RuleState state) {
  std::unordered_set<std::string> names;
  for (const RecordedRule& rule : rules) names.insert(rule.name);
  std::uint32_t number = next_number();
  for (const config::Rule& rule : file) {
    if (rule.strategy == config::Strategy::none || names.contains(rule.name)) continue;
    rules.push_back({number++, rule.name, state, version, rule.strategy, rule.match, rule.layout});
    rules.back().except = rule.except;
  }
}

void Record::restore(const Record& earlier) {
  if (rules.empty()) {
    rules = earlier.rules;
    return;
  }
  std::unordered_multimap<std::string, std::size_t> places;
  std::unordered_set<std::uint32_t> numbers;
  for (std::size_t place = 0; place < rules.size(); ++place) {
    places.emplace(rules[place].name, place);
    numbers.insert(rules[place].number);
  }
  std::uint32_t unused = std::max(next_number(), earlier.next_number());
  for (RecordedRule lost : earlier.rules) {
    const auto [first, last] = places.equal_range(lost.name);
    // The tombstone of another rule of that name does not stand for one that may hold data.
    const bool is_here = std::any_of(first, last, [&](const auto& named) {
      const RecordedRule& here = rules[named.second];
      return here.number == lost.number || here.state != RuleState::removed ||
             lost.state == RuleState::removed;
    });
    if (is_here) continue;
    if (numbers.contains(lost.number)) lost.number = unused++;
    // Whoever wrote this record does not know the rule yet.
    if (lost.state == RuleState::active) lost.state = RuleState::announced;
    lost.migrated = false;
    lost.since = version;
    rules.push_back(std::move(lost));
  }
}

std::vector<LiveRule> Record::live(const std::vector<config::Rule>& file) const {
  const FileRules own = by_name(file);
  std::vector<LiveRule> result;
  for (const RecordedRule& rule : rules) {
    if (rule.state != RuleState::removed) result.push_back(as_obeyed(rule, own));
  }
  return result;
}

std::vector<std::string> Record::contradictions(const std::vector<config::Rule>& file) const {
  const FileRules own = by_name(file);
  std::vector<std::string> notes;
  std::unordered_map<std::string_view, const RecordedRule*> standing;
  std::unordered_set<std::string_view> ended;
  for (const RecordedRule& rule : rules) {
    if (rule.state == RuleState::draining || rule.state == RuleState::removed) {
      ended.insert(rule.name);
      continue;
    }
    standing.emplace(rule.name, &rule);
    if (!own.contains(rule.name)) {
      notes.push_back("rule " + io::quoted(rule.name) +
                      " is recorded in the cluster but is not in this file; obeying the record (" +
                      config::describe(as_obeyed(rule, own)) + ")");
    }
  }

  const RecordedRule* latest = nullptr;
  for (const config::Rule& rule : file) {
    const std::string subject = rule.origin + ": rule " + io::quoted(rule.name);
    const auto found = standing.find(rule.name);
    if (found == standing.end()) {
      if (rule.strategy != config::Strategy::none && ended.contains(rule.name)) {
        notes.push_back(
            subject +
            " is draining or removed in the cluster's record; only `keyfan migrate` brings it back");
      }
      continue;
    }
    const RecordedRule& recorded = *found->second;
    if (recorded.match != rule.match || recorded.except != rule.except ||
        recorded.strategy != rule.strategy || recorded.layout != rule.layout) {
      notes.push_back(subject + " differs from the cluster's record; obeying the record (" +
                      config::describe(as_obeyed(recorded, own)) + "), since stored data follows it");
    }
    if (latest != nullptr && &recorded < latest) {
      notes.push_back(subject + " comes before " + io::quoted(latest->name) +
                      " in the cluster's record, unlike in this file; it keeps the keys that both match");
    } else {
      latest = &recorded;
    }
  }
  return notes;
}

}  // namespace keyfan::rules
