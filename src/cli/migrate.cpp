#include <algorithm>
#include <iostream>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/seeds.hpp"
#include "cluster/router.hpp"
#include "config/glob.hpp"
#include "io/log.hpp"
#include "parts/record_keeper.hpp"
#include "parts/replicas.hpp"
#include "server/primaries.hpp"
#include "server/survey.hpp"
#include "strategies/engine.hpp"
#include "strategies/grouped/place.hpp"

namespace keyfan::cli {
namespace {

using namespace std::chrono_literals;
using cluster::Command;
using parts::LiveRule;

constexpr int names_per_batch = 1000;
constexpr std::size_t keys_at_once = 16;
constexpr auto retry_gap = 500ms;
/// Long enough for a failover, and for the move of a mover that was killed to be overdue.
constexpr auto patience = 3 * parts::owner_time;

bool may_overlap(const std::vector<std::string>& some, const std::vector<std::string>& others) {
  return std::ranges::any_of(some, [&](const std::string& one) {
    return std::ranges::any_of(others, [&](const std::string& other) {
      const std::string a = config::split_glob(one).prefix;
      const std::string b = config::split_glob(other).prefix;
      return a.starts_with(b) || b.starts_with(a);
    });
  });
}

/// A sentence for each point in which stored data would have to change its shape to follow the file.
std::vector<std::string> reshapings(parts::Record record, const std::vector<config::Rule>& file) {
  record.add_new(file, parts::RuleState::announced);
  std::vector<std::string> notes;
  std::vector<const parts::RecordedRule*> earlier;
  for (const config::Rule& rule : file) {
    const auto recorded = std::ranges::find(record.rules, rule.name, &parts::RecordedRule::name);
    if (recorded == record.rules.end()) continue;
    const std::string subject = rule.origin + ": rule " + io::quoted(rule.name);
    if (recorded->state == parts::RuleState::draining || recorded->state == parts::RuleState::removed) {
      if (rule.strategy != config::Strategy::none) notes.push_back(subject + " was removed from the record");
      continue;
    }
    if (recorded->match != rule.match || recorded->strategy != rule.strategy ||
        recorded->layout != rule.layout)
      notes.push_back(subject + " differs from the record in its match, strategy or layout");
    for (const parts::RecordedRule* other : earlier) {
      if (other > &*recorded && may_overlap(other->match, recorded->match))
        notes.push_back(subject + " comes before " + io::quoted(other->name) +
                        " in the record, and may share keys with it");
    }
    earlier.push_back(&*recorded);
  }
  return notes;
}

/// The slots that each node says it has, with those on their way in or out in brackets. Only a node's own
/// word is never late.
io::Task<std::string> holdings(cluster::Sender& sender, std::vector<config::Address> nodes) {
  constexpr int words_before_slots = 8;
  std::string text;
  for (const config::Address& node : nodes) {
    const resp::Value reply = co_await cluster::call(sender, Command::on_node(node, "CLUSTER", "NODES"));
    for (std::string_view lines = reply.text; !lines.empty();) {
      std::string_view line = resp::next_word(lines, '\n');
      if (line.find(" myself,") == std::string_view::npos) continue;
      for (int i = 0; i < words_before_slots; ++i) resp::next_word(line);
      text.append(line).append("\n");
    }
  }
  co_return std::move(text);
}

/// Records the file's rules and moves their keys in. It keeps no state of its own: each key moves as it would
/// under a proxy, so a run that is killed is simply started again.
class Migration {
 public:
  Migration(io::Loop& loop, const config::Settings& settings)
      : loop_(loop),
        settings_(settings),
        router_(loop, settings.cluster),
        engine_(router_, recalls_, seed(), [](std::string_view) {}),
        keeper_(router_, settings.rules) {}

  io::Task<> run() {
    co_await reach_cluster(router_, settings_.cluster.seeds);
    parts::Reading reading = co_await parts::read_record(router_);
    if (!reading.record) co_await io::fail(reading.record.failure.message);
    co_await refuse_to_reshape(*reading.record);
    server::Survey survey{router_};
    co_await survey.refresh();
    engine_.use(survey.commands);
    co_await follow_record();

    for (const LiveRule& rule : engine_.rules()->all()) {
      const strategies::Strategy& strategy = strategies::strategy_of(rule);
      const bool in_file = std::ranges::count(settings_.rules, rule.name, &config::Rule::name) > 0;
      if (in_file && (strategy.move_in != nullptr || (strategy.splits && strategy.judge != nullptr)))
        tallies_[rule.name] = {.packs = strategy.packs,
                               .to_record = strategies::grouped::groups(&rule) && !rule.migrated};
    }
    if (has_rule_to_record()) {
      std::cout << "waiting until no proxy writes plain keys\n";
      co_await io::sleep(loop_, parts::step_time);
    }
    for (bool done = tallies_.empty(); !done;) done = co_await pass();
    if (has_rule_to_record()) co_await record_migrated();
    print_summary();
    co_return {};
  }

 private:
  struct Tally {
    bool packs = false;
    bool to_record = false;  ///< Proxies are to stop looking for plain keys, so the scan must miss none.
    std::uint64_t moved = 0;
    std::uint64_t plain = 0;
    std::string first_plain;
  };

  [[nodiscard]] bool has_rule_to_record() const {
    return std::ranges::any_of(tallies_, [](const auto& named) { return named.second.to_record; });
  }

  static std::uint64_t seed() {
    std::random_device source;
    return std::uniform_int_distribution<std::uint64_t>{}(source);
  }

  io::Task<> refuse_to_reshape(const parts::Record& record) const {
    const std::vector<std::string> notes = reshapings(record, settings_.rules);
    for (const std::string& note : notes) std::cerr << note << '\n';
    if (!notes.empty())
      co_await io::fail(
          "migrate cannot reshape the data of a recorded rule; make the file agree with the record");
    co_return {};
  }

  /// Returns once the file's rules are active, by a reading that is at most `reread_time` old.
  io::Task<> follow_record() {
    for (bool told = false; loop_.now() >= next_reading_;) {
      const io::Instant asked = loop_.now();
      co_await keeper_.refresh();
      co_await refuse_to_reshape(keeper_.record());
      engine_.use(keeper_.rules());
      if (keeper_.is_settled()) {
        next_reading_ = asked + parts::reread_time;
        break;
      }
      if (!std::exchange(told, true)) std::cout << "waiting until every proxy knows the new rules\n";
      co_await io::sleep(loop_, keeper_.rest());
    }
    co_return {};
  }

  /// Goes through every primary. False if slots changed hands meanwhile, so that keys may have been missed.
  io::Task<bool> pass() {
    for (auto& [name, tally] : tallies_) {
      tally.plain = 0;
      if (!tally.packs) tally.moved = 0;  // Split keys are met again, unlike packed ones.
    }
    const parts::ReplicaBarrier barrier{router_};
    const cluster::Topology before = co_await server::current_map(router_);
    const std::vector<config::Address> nodes = server::addresses_in(before);
    const std::string held_before = co_await steady_holdings(nodes);
    for (const config::Address& node : nodes) co_await scan(node);
    const std::string held_after = co_await holdings(router_, nodes);
    const cluster::Topology after = co_await server::current_map(router_);
    if (held_after != held_before || server::addresses_in(after) != nodes) {
      std::cout << "slots have moved; scanning again\n";
      co_return false;
    }
    if (!has_rule_to_record()) co_return true;
    // A failover must not bring back a plain key once nobody looks for it.
    const bool is_safe = co_await barrier.pass();
    if (!is_safe) co_await io::fail("a replica lags, or a primary was replaced; run migrate again");
    co_return true;
  }

  /// A scan can miss the keys of a migrating slot. Where that would hide them, this waits for it to end.
  io::Task<std::string> steady_holdings(std::vector<config::Address> nodes) {
    const io::Instant deadline = loop_.now() + patience;
    for (bool told = false;;) {
      std::string held = co_await holdings(router_, nodes);
      if (!has_rule_to_record() || held.find('[') == std::string::npos) co_return std::move(held);
      if (loop_.now() > deadline)
        co_await io::fail("a slot is still migrating between nodes; finish that, and run migrate again");
      if (!std::exchange(told, true)) std::cout << "waiting until no slot is migrating\n";
      co_await io::sleep(loop_, retry_gap);
    }
  }

  /// Tells proxies of the rules that have no plain key left, and gives them the time to hear it.
  io::Task<> record_migrated() {
    for (bool recorded = false; !recorded;) {
      parts::Reading reading = co_await parts::read_record(router_);
      if (!reading.record) co_await io::fail(reading.record.failure.message);
      parts::Record next = *reading.record;
      for (const auto& [name, tally] : tallies_) {
        if (!tally.to_record || tally.plain > 0) continue;
        const auto rule = std::ranges::find(next.rules, name, &parts::RecordedRule::name);
        if (rule == next.rules.end() || rule->state != parts::RuleState::active)
          co_await io::fail("rule " + io::quoted(name) + " has changed in the record; run migrate again");
        rule->migrated = true;
      }
      if (next == *reading.record) co_return {};
      ++next.version;
      const auto written = co_await parts::swap_record(router_, std::move(reading), std::move(next));
      recorded = written.has_value();
    }
    co_await io::sleep(loop_, parts::reread_time + retry_gap);
    co_return {};
  }

  io::Task<> scan(config::Address node) {
    std::cout << "scanning " << node.text() << '\n';
    std::string cursor = "0";
    do {
      Command command = Command::on_node(node, "SCAN", cursor, "COUNT", names_per_batch);
      command.via(cluster::Line::bulk);
      const resp::Value page = co_await cluster::call(router_, std::move(command));
      co_await follow_record();
      const auto rules = engine_.rules();
      std::vector<io::Task<>> moves;
      for (const resp::Value& name : page[1].items) {
        const LiveRule* rule =
            name.text.starts_with(parts::reserved_prefix) ? nullptr : rules->find(name.text);
        if (rule != nullptr && rule->active && tallies_.contains(rule->name))
          moves.push_back(move(name.text, *rule));
      }
      co_await io::all(std::move(moves), keys_at_once);
      cursor = page[0].text;
    } while (cursor != "0");
    co_return {};
  }

  /// Whether the key is in the rule's form afterwards.
  io::Task<bool> try_move(std::string key, const LiveRule& rule) {
    const strategies::Strategy& strategy = strategies::strategy_of(rule);
    if (strategy.move_in != nullptr) co_return co_await strategy.move_in(engine_, key, rule);
    co_await strategy.judge(engine_, key, rule);
    const parts::Seen seen = co_await engine_.store().open(key);
    if (seen->descriptor && seen->descriptor->state != parts::State::stable)
      co_await io::fail("another move of it is under way");
    co_return seen->descriptor.has_value();
  }

  io::Task<> move(std::string key, const LiveRule& rule) {
    const io::Instant deadline = loop_.now() + patience;
    while (!given_up_) {
      auto moved = co_await io::attempt(try_move(key, rule));
      if (moved) {
        Tally& tally = tallies_[rule.name];
        if (!*moved && tally.plain == 0) tally.first_plain = key;
        ++(*moved ? tally.moved : tally.plain);
        break;
      }
      if (loop_.now() > deadline) {
        given_up_ = true;
        co_await io::fail("cannot move " + io::quoted(key) + " (" + moved.failure.message +
                          "); run migrate again");
      }
      co_await io::sleep(loop_, retry_gap);
    }
    co_return {};
  }

  void print_summary() const {
    for (const config::Rule& rule : settings_.rules) {
      std::cout << "rule " << io::quoted(rule.name) << ": ";
      if (const auto found = tallies_.find(rule.name); found != tallies_.end()) {
        const Tally& tally = found->second;
        const bool groups = rule.strategy == config::Strategy::grouped_strings;
        const std::string_view verb = groups ? "grouped" : tally.packs ? "packed" : "split";
        std::cout << tally.moved << ' ' << verb << ", " << tally.plain << " left plain\n";
        if (tally.to_record && tally.plain > 0) {
          std::cout << "  not migrated: " << io::quoted(tally.first_plain)
                    << ", for one, has a TTL or another type, or its object cannot take it. Such keys stay "
                       "readable, but every access is slower until they are gone and migrate has run again\n";
        }
      } else {
        std::cout << "nothing to move\n";
      }
    }
    std::cout << "done\n";
  }

  io::Loop& loop_;
  const config::Settings& settings_;
  cluster::Router router_;
  parts::Recalls recalls_;
  strategies::Engine engine_;
  parts::RecordKeeper keeper_;
  io::Instant next_reading_;
  std::map<std::string, Tally> tallies_;  ///< Of the rules whose keys move, by name.
  bool given_up_ = false;
};

io::Task<> run(io::Loop& loop, Migration& migration, int& status) {
  const auto outcome = co_await io::attempt(migration.run());
  if (!outcome) std::cerr << "keyfan: " << outcome.failure.message << '\n';
  status = outcome ? 0 : 1;
  loop.stop();
  co_return {};
}

}  // namespace

int migrate(const config::Loaded& loaded) {
  std::cout << std::unitbuf;  // Progress shows at once, also through a pipe.
  io::Loop loop;
  Migration migration{loop, loaded.settings};
  int status = 1;
  io::Scope scope;
  scope.spawn(run(loop, migration, status));
  loop.run();
  return status;
}

}  // namespace keyfan::cli
