#include <algorithm>
#include <iostream>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cli/commands.hpp"
#include "cli/seeds.hpp"
#include "cluster/router.hpp"
#include "config/matcher.hpp"
#include "config/rules.hpp"
#include "io/log.hpp"
#include "parts/record_keeper.hpp"
#include "parts/segments.hpp"
#include "server/survey.hpp"
#include "strategies/bloom/bloom.hpp"
#include "strategies/engine.hpp"
#include "strategies/grouped/object.hpp"

namespace keyfan::cli {
namespace {

/// More stored keys than this are counted per node.
constexpr std::size_t most_listed = 20;

std::string counted(std::size_t count, const std::string& noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

std::string slot_text(std::string_view name) {
  return "slot " + std::to_string(number_of(cluster::slot_of(name)));
}

std::string node_of(const cluster::Topology& topology, std::string_view name) {
  const auto owner = topology.owner(cluster::slot_of(name));
  return owner ? topology.primaries()[*owner].address.text() : "no node";
}

/// The rule that the file alone gives the key.
std::string rule_in_file(const std::vector<config::Rule>& file, std::string_view key) {
  const auto place = config::Matcher{file}.find(key);
  return place ? config::describe(file[*place]) : "none";
}

std::string stored_form(const parts::Sighting& seen) {
  if (!seen.exists() || seen.expired()) return "absent";
  if (!seen.descriptor) return "a plain " + seen.type;
  const parts::Descriptor& descriptor = *seen.descriptor;
  std::string text = "a split " + seen.type + " of " + counted(descriptor.layout.parts.size(), "part") +
                     ", id " + text_of(descriptor.layout.id);
  if (descriptor.state == parts::State::moving) text += ", being moved";
  if (descriptor.state == parts::State::held) text += ", held by a RENAME or COPY";
  if (descriptor.state == parts::State::aborting) text += ", with a move being undone";
  if (descriptor.state == parts::State::dying) text += ", being deleted or overwritten";
  return text;
}

void print_places(const cluster::Topology& topology, const std::vector<std::string>& names) {
  if (names.size() <= most_listed) {
    for (const std::string& name : names) {
      std::cout << "    " << io::quoted(name) << ", " << slot_text(name) << ", on " << node_of(topology, name)
                << '\n';
    }
    return;
  }
  std::map<std::string, std::pair<std::size_t, std::set<cluster::Slot>>> shares;
  for (const std::string& name : names) {
    auto& [keys, slots] = shares[node_of(topology, name)];
    ++keys;
    slots.insert(cluster::slot_of(name));
  }
  for (const auto& [node, share] : shares) {
    std::cout << "    " << share.first << " in " << counted(share.second.size(), "slot") << " on " << node
              << '\n';
  }
}

/// Explains one command. It only reads from the cluster.
class Explanation {
 public:
  Explanation(io::Loop& loop, const config::Settings& settings, const std::vector<std::string>& command)
      : settings_(settings),
        words_(command.begin(), command.end()),
        router_(loop, settings.cluster),
        engine_(router_, recalls_, 0, [](std::string_view) {}) {}

  /// Gives the exit code.
  io::Task<int> print() {
    auto learned = co_await io::attempt(learn());
    if (!learned) {
      std::cerr << "keyfan: " << learned.failure.message << '\n';
      print_from_file();
      co_return 1;
    }
    const cluster::CommandInfo* info = engine_.commands()->find(words_);
    if (info == nullptr || !info->accepts(words_.size())) {
      std::cerr << "keyfan: "
                << (info == nullptr ? engine_.commands()->unknown(words_) : resp::wrong_arity(info->name))
                << '\n';
      co_return exit_mistake;
    }
    std::vector<cluster::KeyPosition> keys;
    info->find_keys(words_, keys);
    const strategies::Call call{info, words_, keys};
    if (keys.empty()) {
      std::cout << resp::upper_case(info->name) << " names no key here, so no rule applies\n";
      co_return 0;
    }
    const std::string refusal = engine_.refusal(call);
    for (std::size_t number = 0; number < keys.size(); ++number)
      co_await print_key(call, number, !refusal.empty());
    if (!refusal.empty()) std::cout << "refused: " << refusal << '\n';
    co_return 0;
  }

 private:
  io::Task<> learn() {
    co_await reach_cluster(router_, settings_.cluster.seeds);
    parts::Reading reading = co_await parts::read_record(router_);
    if (!reading.record) co_await io::fail(reading.record.failure.message);
    server::Survey survey{router_};
    co_await survey.refresh();
    engine_.use(survey.commands);

    parts::Record& record = *reading.record;
    for (const parts::RecordedRule& rule : record.rules) states_[rule.number] = rule.state;
    record.add_new(settings_.rules, parts::RuleState::active);
    for (const std::string& note : record.contradictions(settings_.rules))
      std::cerr << "keyfan: " << note << '\n';
    engine_.use(std::make_shared<const parts::RuleSet>(record.live(settings_.rules), settings_.rules));
    co_return {};
  }

  void print_from_file() const {
    if (words_.size() < 2) return;
    std::cout << "key " << io::quoted(words_[1]) << ", " << slot_text(words_[1])
              << "\n  rule:    " << rule_in_file(settings_.rules, words_[1])
              << "\n  This takes the first argument for a key, and goes by the file alone.\n";
  }

  [[nodiscard]] std::string rule_text(std::string_view key, const parts::LiveRule* rule) const {
    if (rule == nullptr) {
      const auto place = config::Matcher{settings_.rules}.find(key);
      const bool exempt = place && settings_.rules[*place].strategy == config::Strategy::none;
      return exempt ? config::describe(settings_.rules[*place]) : "none";
    }
    const auto state = states_.find(rule->number);
    const bool recorded = state != states_.end();
    std::string text = config::describe(*rule) + " (";
    text += recorded ? name_of(state->second) : "not recorded yet";
    if (strategies::grouped::groups(rule)) text += rule->migrated ? ", migrated" : ", not migrated";
    if (!rule->active && (!recorded || state->second == parts::RuleState::active)) {
      text += "; this file exempts the key by " + rule_in_file(settings_.rules, key);
    }
    return text + ')';
  }

  io::Task<std::string> grouped_form(std::string key, const parts::LiveRule& rule, std::string plain_form) {
    const auto place = strategies::grouped::place_of(rule, key);
    const resp::Value exists = co_await strategies::grouped::on_object(engine_, "HEXISTS", place);
    const std::string field = "field " + io::quoted(place.field) + " of the hash " + io::quoted(place.object);
    co_return exists.integer == 1 ? field : plain_form + "; it belongs in " + field;
  }

  io::Task<> print_key(strategies::Call call, std::size_t number, bool refused) {
    const std::string key{call.key(number)};
    const parts::LiveRule* rule = engine_.rules()->find(key);
    std::cout << "key " << io::quoted(key) << ", " << slot_text(key) << ", on "
              << node_of(router_.topology(), key) << "\n  rule:    " << rule_text(key, rule) << '\n';
    const parts::Seen seen = co_await engine_.store().look(key);
    std::string form = stored_form(*seen);
    if (rule != nullptr && rule->strategy == config::Strategy::packed_strings && !seen->exists()) {
      std::vector<std::string> question{"EXISTS", key};
      const resp::Frame exists = co_await engine_.execute(std::move(question));
      if (exists.starts_with('-')) co_await io::fail(resp::Value::parse(exists).text);
      if (exists == resp::integer(1)) form = "a packed string";
    }
    if (strategies::grouped::groups(rule)) form = co_await grouped_form(key, *rule, form);
    std::cout << "  stored:  " << form << '\n';
    if (refused) co_return {};
    const std::string filter = rule == nullptr ? "" : strategies::bloom::summary(call, *rule, *seen);
    if (!filter.empty()) std::cout << "  filter:  " << filter << '\n';

    std::vector<std::string> names{key};
    if (rule != nullptr) {
      const strategies::Strategy& strategy = strategies::strategy_of(*rule);
      if (strategy.touches != nullptr) names = strategy.touches(call, *rule, *seen);
    }
    std::cout << "  touches: " << counted(names.size(), "stored key") << '\n';
    print_places(router_.topology(), names);
    if (seen->descriptor && seen->descriptor->layout.kind == parts::Kind::list)
      co_await print_segments(seen->descriptor->layout);
    co_return {};
  }

  io::Task<> print_segments(parts::Layout list) {
    std::set<std::string> names;
    const parts::segments::Visit note = [&](const std::vector<parts::Id>& page) {
      for (const parts::Id id : page) names.insert(parts::segments::layout_of(list, id).name(0));
      return io::ready(io::Done{});
    };
    co_await parts::segments::for_each(router_, list, note);
    std::cout << "  middle:  " << counted(names.size(), "segment")
              << ", touched only where a command reaches past an end\n";
    print_places(router_.topology(), {names.begin(), names.end()});
    co_return {};
  }

  const config::Settings& settings_;
  std::vector<std::string_view> words_;
  cluster::Router router_;
  parts::Recalls recalls_;
  strategies::Engine engine_;
  std::map<std::uint32_t, parts::RuleState> states_;  ///< Of the recorded rules, by number.
};

io::Task<> run(io::Loop& loop, Explanation& explanation, int& status) {
  auto outcome = co_await io::attempt(explanation.print());
  if (!outcome) std::cerr << "keyfan: " << outcome.failure.message << '\n';
  status = outcome.value.value_or(1);
  loop.stop();
  co_return {};
}

}  // namespace

int explain(const config::Loaded& loaded, const std::vector<std::string>& command) {
  if (command.empty() || command.front().starts_with('-')) {
    std::cerr
        << "keyfan: explain needs a Redis command, as in `keyfan explain --config FILE HGET cart:1 item`\n";
    return exit_mistake;
  }
  io::Loop loop;
  Explanation explanation{loop, loaded.settings, command};
  int status = 1;
  io::Scope scope;
  scope.spawn(run(loop, explanation, status));
  loop.run();
  return status;
}

}  // namespace keyfan::cli
