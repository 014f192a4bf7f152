#include "migrate/plan.hpp"

#include <xxhash.h>

#include <algorithm>
#include <map>

#include "engine/form.hpp"
#include "io/log.hpp"
#include "migrate/forms.hpp"

namespace keyfan::migration {
namespace {

using config::Strategy;
using rules::Record;
using rules::RecordedRule;
using rules::RuleState;

bool stores(const config::Rule& rule) { return rule.strategy != Strategy::none && !rule.observe; }

std::map<std::string, const RecordedRule*> standing(const Record& record) {
  std::map<std::string, const RecordedRule*> lines;
  for (const RecordedRule& line : record.rules) {
    if (line.state != RuleState::removed) lines.emplace(line.name, &line);
  }
  return lines;
}

void enter(RecordedRule& line, RuleState state, std::uint64_t version) {
  line.state = state;
  line.since = version;
  line.migrated = false;
  line.closed = false;
}

/// Whether the line can take the rule's settings and keep its number, which is in the names of its data.
bool fits_in_place(const RecordedRule& line, const config::Rule& rule) {
  LiveRule before{rule, line.number};
  before.match = line.match;
  before.strategy = line.strategy;
  before.layout = line.layout;
  return keeps_form(before, LiveRule{rule, line.number});
}

/// The record's next version, with `edit` made to each line that `chosen` picks.
template <class Chosen, class Edit>
Record edited(Record record, Chosen chosen, Edit edit) {
  ++record.version;
  for (RecordedRule& line : record.rules) {
    if (chosen(line)) edit(line);
  }
  return record;
}

std::string differences(const RecordedRule& before, const RecordedRule& after) {
  std::string text;
  if (before.match != after.match) text += ", match";
  if (before.except != after.except) text += ", exemptions";
  if (before.strategy != after.strategy) {
    text += ", strategy";
  } else if (before.layout != after.layout) {
    text += ", layout";
  }
  return text.empty() ? text : "changes its" + text.substr(1);
}

}  // namespace

std::vector<config::Rule> Goal::in_force() const {
  std::vector<config::Rule> rules = file;
  std::erase_if(rules, [](const config::Rule& rule) { return rule.observe; });
  return rules;
}

std::uint64_t Goal::digest() const {
  Record wanted;
  wanted.add_new(in_force(), RuleState::active);
  const std::string text = wanted.text();
  return XXH3_64bits_withSeed(text.data(), text.size(), prune ? 1 : 0) | 1U;
}

Plan::Plan(Record record, const Goal& goal) : record_(std::move(record)) {
  target_.version = record_.version + 1;
  target_.goal = record_.goal;
  arrange(goal);
  find_losses_and_gains(goal);
  describe(goal);
}

/// The file's rules in its order. A rule that is left alone stays ahead of all that it was ahead of, and of
/// new rules unless the file puts those before such a one. Tombstones come last.
void Plan::arrange(const Goal& goal) {
  const auto lines = standing(record_);
  std::map<std::string, const config::Rule*> in_file;
  for (const config::Rule& rule : goal.file) in_file.emplace(rule.name, &rule);
  for (const auto& [name, line] : lines) {
    const auto rule = in_file.find(name);
    const bool is_absent = rule == in_file.end();
    const bool is_spared = goal.spared.contains(name) && (is_absent || !stores(*rule->second));
    if (is_spared || (is_absent ? !goal.prune : rule->second->observe)) foreign_.insert(name);
  }

  auto unplaced = record_.rules.cbegin();
  const auto place_foreign_before = [&](const RecordedRule* end) {
    for (; unplaced != record_.rules.cend() && (end == nullptr || &*unplaced < end); ++unplaced) {
      if (unplaced->state != RuleState::removed && foreign_.contains(unplaced->name))
        target_.rules.push_back(*unplaced);
    }
  };
  std::vector<RecordedRule> waiting;  // New rules, until the next recorded one shows where they go.
  const auto place_waiting_before = [&](const RecordedRule* end) {
    place_foreign_before(end);
    std::ranges::move(waiting, std::back_inserter(target_.rules));
    waiting.clear();
  };
  std::uint32_t number = record_.next_number();
  for (const config::Rule& rule : goal.file) {
    if (!stores(rule)) continue;
    const auto found = lines.find(rule.name);
    const RecordedRule* line = found == lines.end() ? nullptr : found->second;
    if (line != nullptr && goal.spared.contains(rule.name)) {
      waiting.push_back(*line);
    } else {
      const bool is_new = line == nullptr || !fits_in_place(*line, rule);
      RecordedRule& next = waiting.emplace_back(
          is_new ? RecordedRule{number++, rule.name, RuleState::announced, target_.version} : *line);
      next.strategy = rule.strategy;
      next.match = rule.match;
      next.except = rule.except;
      next.layout = rule.layout;
    }
    if (line != nullptr) place_waiting_before(line);
  }
  place_waiting_before(nullptr);

  std::set<std::uint32_t> placed;
  for (const RecordedRule& line : target_.rules) placed.insert(line.number);
  for (RecordedRule line : record_.rules) {
    if (placed.contains(line.number)) continue;
    if (line.state != RuleState::removed) enter(line, RuleState::removed, target_.version);
    target_.rules.push_back(std::move(line));
  }
}

void Plan::find_losses_and_gains(const Goal& goal) {
  const std::vector<LiveRule> before = record_.live({});
  const std::vector<LiveRule> after = target_.live({});
  for (std::size_t place = 0; place < before.size(); ++place) {
    const LiveRule& rule = before[place];
    if (!may_lose_keys(before, place, after)) continue;
    losing_.insert(rule.number);
    if (foreign_.contains(rule.name) && !goal.spared.contains(rule.name)) {
      refusal_ = "the file puts a rule before " + io::quoted(rule.name) +
                 ", which it lacks, and that may take keys from it; add " + io::quoted(rule.name) +
                 " to the file, or run with --prune";
    }
  }
  for (std::size_t place = 0; place < after.size(); ++place) {
    RecordedRule& line = target_.rules[place];
    const bool is_draining = line.state == RuleState::draining;
    // Another file's run may be undoing that rule, and a draining rule reads both forms anyway.
    if (is_draining && foreign_.contains(line.name) && !goal.spared.contains(line.name)) continue;
    if (!is_draining && !drains(line.number) && !may_lose_keys(after, place, before)) continue;
    gaining_.insert(line.number);
    enter(line, RuleState::announced, target_.version);
  }
}

void Plan::describe(const Goal& goal) {
  const auto before = standing(record_);
  const auto after = standing(target_);
  const auto note = [&](const std::string& name, const std::string& what) {
    notes_.push_back("rule " + io::quoted(name) + ' ' + what);
  };
  const RecordedRule* latest = nullptr;
  for (const RecordedRule& line : target_.rules) {
    if (line.state == RuleState::removed) {
      if (line.since == target_.version && !after.contains(line.name)) note(line.name, "is to be removed");
      continue;
    }
    const auto found = before.find(line.name);
    if (found == before.end()) {
      note(line.name, "is new");
      continue;
    }
    const RecordedRule& old = *found->second;
    if (goal.spared.contains(line.name)) {
      note(line.name,
           "is kept as recorded: it holds Bloom filters, which have no plain form (--drop-filters deletes "
           "them)");
    } else if (foreign_.contains(line.name)) {
      note(line.name,
           "is recorded but not in force in this file, and is left (--prune undoes a rule that the file "
           "lacks)");
    } else if (const std::string changes = differences(old, line); !changes.empty()) {
      note(line.name, changes);
    } else if (latest != nullptr && &old < latest) {
      note(line.name, "now comes after " + io::quoted(latest->name));
    } else if (drains(old.number)) {
      note(line.name, "may lose keys to an earlier rule");
    } else if (old.state == RuleState::draining) {
      note(line.name, "was draining, and comes back");
    }
    if (latest == nullptr || &old > latest) latest = &old;
  }
}

Step Plan::step() const {
  using enum Step::Kind;
  const std::uint64_t version = target_.version;
  const auto any = [&](auto chosen) { return std::ranges::any_of(record_.rules, chosen); };

  const auto is_announced = [](const RecordedRule& line) { return line.state == RuleState::announced; };
  if (any(is_announced)) {
    const auto edit = [&](RecordedRule& line) { enter(line, RuleState::active, version); };
    return {activate, true, edited(record_, is_announced, edit)};
  }
  const auto has_old_mirrors = [](const RecordedRule& line) {
    return line.mirrored && line.state != RuleState::draining;
  };
  if (any(has_old_mirrors))
    return {clear, true, edited(record_, has_old_mirrors, [](RecordedRule& line) { line.mirrored = false; })};
  if (target_.rules == record_.rules) return {move_in, false, record_};

  // A proxy that takes a grouping rule for migrated would miss the plain writes of those that are ahead of
  // it.
  const auto will_write_plain = [&](const RecordedRule& line) {
    return form_of(line.strategy).is_hosted && (drains(line.number) || gaining_.contains(line.number));
  };
  const auto is_marked = [&](const RecordedRule& line) { return line.migrated && will_write_plain(line); };
  if (any(is_marked))
    return {unmark, false, edited(record_, is_marked, [](RecordedRule& line) { line.migrated = false; })};

  const auto must_drain = [&](const RecordedRule& line) {
    return drains(line.number) && line.state != RuleState::draining;
  };
  if (any(must_drain)) {
    const auto edit = [&](RecordedRule& line) {
      enter(line, RuleState::draining, version);
      line.mirrored = form_of(line.strategy).is_hosted;
    };
    return {drain, any(will_write_plain), edited(record_, must_drain, edit)};
  }
  const auto must_close = [&](const RecordedRule& line) { return drains(line.number) && !line.closed; };
  if (any(must_close))
    return {close, true, edited(record_, must_close, [](RecordedRule& line) { line.closed = true; })};
  return {losing_.empty() ? change : move_out, any(will_write_plain), target_};
}

}  // namespace keyfan::migration
