#include "app/cli/lookup.hpp"

#include <algorithm>
#include <iostream>
#include <set>

#include "cluster/owner.hpp"
#include "config/matcher.hpp"
#include "config/rules.hpp"
#include "forms/fields/field_form.hpp"
#include "insight/advice/wording.hpp"
#include "io/log.hpp"
#include "io/run_to_end.hpp"
#include "rules/record_keeper.hpp"
#include "upkeep/seeds.hpp"
#include "upkeep/survey.hpp"

namespace keyfan::cli {
namespace {

using advice::counted;

/// More stored keys than this are counted per node.
constexpr std::size_t most_listed = 20;

std::string slot_text(std::string_view name) {
  return "slot " + std::to_string(number_of(cluster::slot_of(name)));
}

}  // namespace

std::string key_heading(std::string_view key) { return "key " + io::quoted(key) + ", " + slot_text(key); }

std::string rule_in_file(const std::vector<config::Rule>& file, std::string_view key) {
  const auto place = config::Matcher{file}.find(key);
  return place ? config::describe(file[*place]) : "none";
}

std::string size_of(std::span<const advice::Key> keys) {
  std::uint64_t length = 0;
  std::uint64_t memory = 0;
  bool are_strings = false;
  for (const advice::Key& key : keys) {
    length += key.length;
    memory += key.memory;
    are_strings |= key.type == "string";
  }
  if (length == 0 && memory == 0) return "nothing";
  return counted(length, are_strings ? "byte" : "element") + " in " + counted(memory, "byte") + " of memory";
}

Lookup::Lookup(io::Loop& loop, const config::Settings& settings)
    : settings_(settings),
      router_(loop, settings.cluster),
      engine_(router_, recalls_, 0, [](std::string_view) {}) {}

int Lookup::run(const config::Settings& settings, const std::function<io::Task<int>(Lookup&)>& job) {
  io::Loop loop;
  Lookup lookup{loop, settings};
  const io::Result<int> status = io::run_to_end(loop, job(lookup));
  if (!status) std::cerr << "keyfan: " << status.failure.message << '\n';
  return status.value.value_or(1);
}

io::Task<> Lookup::learn() {
  co_await upkeep::reach_cluster(router_, settings_.cluster.seeds);
  rules::Reading reading = co_await rules::read_record(router_);
  if (!reading.record) co_await io::fail(reading.record.failure);
  upkeep::Survey survey{router_};
  co_await survey.refresh();
  engine_.use(survey.commands);

  rules::Record& record = *reading.record;
  for (const rules::RecordedRule& rule : record.rules) states_[rule.number] = rule.state;
  record.add_new(settings_.rules, rules::RuleState::active);
  for (const std::string& note : record.contradictions(settings_.rules))
    std::cerr << "keyfan: " << note << '\n';
  engine_.use(std::make_shared<const RuleSet>(record.live(settings_.rules), settings_.rules));
  co_return {};
}

std::string Lookup::node_of(std::string_view name) const {
  const config::Address* owner = cluster::owner_address(router_.topology(), cluster::slot_of(name));
  return owner != nullptr ? owner->text() : "no node";
}

std::string Lookup::rule_text(std::string_view key, const LiveRule* rule) const {
  if (rule == nullptr) {
    const auto place = config::Matcher{settings_.rules}.find(key);
    const bool exempt = place && settings_.rules[*place].strategy == config::Strategy::none;
    return exempt ? config::describe(settings_.rules[*place]) : "none";
  }
  const auto state = states_.find(rule->number);
  const bool recorded = state != states_.end();
  std::string text = config::describe(*rule) + " (";
  text += recorded ? name_of(state->second) : "not recorded yet";
  if (traits_of(rule).is_hosted) text += rule->migrated ? ", migrated" : ", not migrated";
  if (!rule->active && (!recorded || state->second == rules::RuleState::active)) {
    text += "; this file exempts the key by " + rule_in_file(settings_.rules, key);
  }
  return text + ')';
}

io::Task<advice::Found> Lookup::print_key(std::string key) {
  const LiveRule* rule = engine_.rules()->find(key);
  std::cout << key_heading(key) << ", on " << node_of(key) << "\n  rule:    " << rule_text(key, rule) << '\n';
  advice::Found found = co_await advice::find_key(engine_.store(), rule, key);
  std::cout << "  stored:  " << found.form << '\n';
  co_return std::move(found);
}

void Lookup::print_places(const std::vector<std::string>& names, std::span<const advice::Key> sizes) const {
  if (names.size() <= most_listed) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      std::cout << "    " << io::quoted(names[i]) << ", " << slot_text(names[i]) << ", on "
                << node_of(names[i]) << (sizes.empty() ? "" : ": " + size_of(sizes.subspan(i, 1))) << '\n';
    }
    return;
  }
  struct Share {
    std::size_t keys = 0;
    std::set<cluster::Slot> slots;
    std::vector<advice::Key> sizes;
  };
  std::map<std::string, Share> shares;
  for (std::size_t i = 0; i < names.size(); ++i) {
    Share& share = shares[node_of(names[i])];
    ++share.keys;
    share.slots.insert(cluster::slot_of(names[i]));
    if (!sizes.empty()) share.sizes.push_back(sizes[i]);
  }
  for (const auto& [node, share] : shares) {
    std::cout << "    " << share.keys << " in " << counted(share.slots.size(), "slot") << " on " << node;
    if (!share.sizes.empty()) {
      const auto largest = std::ranges::max_element(share.sizes, {}, &advice::Key::length);
      std::cout << ": " << size_of(share.sizes) << "; the largest holds " << size_of({largest, 1});
    }
    std::cout << '\n';
  }
}

}  // namespace keyfan::cli
