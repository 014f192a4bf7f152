#include "app/admin/status.hpp"

#include <cmath>

#include "app/admin/json.hpp"
#include "config/load.hpp"
#include "insight/advice/remedy.hpp"
#include "insight/hot/ranking.hpp"
#include "insight/observe/findings.hpp"
#include "parts/activity.hpp"
#include "rules/database.hpp"
#include "session/hot_keys.hpp"
#include "session/rule_list.hpp"
#include "session/shared.hpp"

namespace keyfan::server::admin {
namespace {

using metrics::Snapshot;

constexpr std::size_t keys_listed = 20;

template <class Span>
std::int64_t millis(Span span) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(span).count();
}

json::array hex_all(const std::vector<std::string>& texts) {
  json::array all;
  for (const std::string& text : texts) all.emplace_back(hex(text));
  return all;
}

json::array worst(const Shared& shared, hot::Measure measure, const cluster::Topology& map) {
  const RuleFinder rules{shared};
  const upkeep::Knowledge known = shared.knowledge();
  const advice::Traffic traffic{shared.sketches, std::chrono::steady_clock::now(), known.commands.get()};
  const Absorption absorbed = absorption(shared);
  json::array keys;
  for (const hot::Row& row : traffic.worst(measure)) {
    if (keys.size() == keys_listed) break;
    // Of a longer name only the start is known, and so not its slot.
    const bool is_cut = row.key.size() > hot::longest_key;
    json::object key{{"key", hex(std::string_view{row.key}.substr(0, hot::longest_key))},
                     {"cut", is_cut},
                     {"node", is_cut ? "" : node_of(map, row.key)},
                     {"figure", std::ceil(row.figure)},
                     {"command", row.command}};
    if (const config::Rule* rule = rules.find(row.key)) {
      key["rule"] = hex(rule->name);
      key["advice"] = traffic.remark_under(row, *rule, known.file->settings);
    } else if (absorbed.of(row, measure) != nullptr) {
      key["advice"] = "None needed: the autopilot absorbs it.";
    } else {
      const advice::Remedy remedy = traffic.remedy_for(row, measure, known.file->settings.warn_at);
      key["paste"] = remedy.rule;
      key["advice"] = remedy.remark;
    }
    keys.push_back(std::move(key));
  }
  return keys;
}

json::array seconds_after(const History& history, std::uint64_t after) {
  json::array seconds;
  for (const History::Second& second : history.seconds()) {
    if (second.number <= after) continue;
    json::object nodes;
    for (const auto& [address, load] : second.nodes) nodes[address] = json::array{load.requests, load.bytes};
    seconds.push_back(json::object{{"number", second.number},
                                   {"end_ms", millis(second.end.time_since_epoch())},
                                   {"length_ms", millis(second.length)},
                                   {"requests", second.requests},
                                   {"rules_changed", second.rules_changed},
                                   {"nodes", std::move(nodes)}});
  }
  return seconds;
}

/// Each rule's counters, with its commands' latencies summed.
struct Traffic {
  Snapshot::Rule counters;
  decltype(Snapshot::Command::latency) latency{};
};

std::map<std::string_view, Traffic> traffic_in(const Snapshot& snapshot) {
  std::map<std::string_view, Traffic> rules;
  for (const Snapshot::Rule& rule : snapshot.rules) rules[rule.name].counters = rule;
  for (const Snapshot::Command& command : snapshot.commands) {
    auto& latency = rules[command.rule].latency;
    for (std::size_t i = 0; i < latency.size(); ++i) latency[i] += command.latency[i];
  }
  return rules;
}

/// By the name of the rule, which is empty for the keys that have none.
json::object recent_traffic(const History& history) {
  auto earlier = traffic_in(history.earlier().counters);
  json::object rules;
  for (const auto& [name, to] : traffic_in(history.latest().counters)) {
    const Traffic& from = earlier[name];
    json::array latency;
    for (std::size_t i = 0; i < to.latency.size(); ++i)
      latency.push_back(growth(from.latency[i], to.latency[i]));
    rules[hex(name)] = json::object{{"requests", growth(from.counters.requests, to.counters.requests)},
                                    {"errors", growth(from.counters.errors, to.counters.errors)},
                                    {"fan_out", growth(from.counters.fan_out, to.counters.fan_out)},
                                    {"hits", growth(from.counters.cache_hits, to.counters.cache_hits)},
                                    {"misses", growth(from.counters.cache_misses, to.counters.cache_misses)},
                                    {"latency", std::move(latency)}};
  }
  return rules;
}

json::object by_command(const observe::Findings::Counts& counts) {
  json::object all;
  for (const auto& [command, count] : counts) all[command] = count;
  return all;
}

json::array rules_of(const upkeep::Knowledge& known) {
  json::array rules;
  for (const ListedRule& listed : rule_list(known)) {
    json::object rule{{"name", hex(listed.name)},
                      {"state", listed.state},
                      {"strategy", config::name_of(listed.strategy)},
                      {"match", hex_all(*listed.match)}};
    json::array& extras = rule["extras"].emplace_array();
    if (listed.in_file != nullptr && listed.in_file->cache) extras.emplace_back("cache");
    if (listed.in_file != nullptr && listed.in_file->top) extras.emplace_back("top");
    if (listed.in_file != nullptr && listed.in_file->touch_every) extras.emplace_back("touch_every");
    if (listed.findings != nullptr) {
      const observe::Findings::Summary found = listed.findings->summary();
      rule["observed"] = json::object{{"commands", found.commands},
                                      {"refusals", by_command(found.refusals)},
                                      {"whole_commands", by_command(found.whole_uses)},
                                      {"scripts", observe::total(found.scripts)},
                                      {"would_split", found.big_keys},
                                      {"would_keep_whole", found.whole_keys}};
    }
    rules.push_back(std::move(rule));
  }
  return rules;
}

json::object moves_in(const Snapshot& counters) {
  json::array running;
  for (const Snapshot::Move& move : counters.moves) {
    if (running.size() == keys_listed) break;
    running.push_back(json::object{{"key", hex(std::string_view{move.key}.substr(0, hot::longest_key))},
                                   {"cut", move.key.size() > hot::longest_key},
                                   {"rule", hex(move.rule)},
                                   {"kind", move.kind},
                                   {"stage", move.stage},
                                   {"age_ms", millis(std::chrono::system_clock::now() - move.started)}});
  }
  return {{"done", counters.moves_done}, {"failed", counters.moves_failed}, {"running", std::move(running)}};
}

json::array damaged_lately() {
  json::array keys;
  for (const parts::Damage& damage : parts::damaged_keys()) {
    const auto age = std::chrono::system_clock::now() - damage.found;
    if (keys.size() == keys_listed || age > std::chrono::hours{24}) break;
    keys.push_back(json::object{{"key", hex(std::string_view{damage.key}.substr(0, hot::longest_key))},
                                {"cut", damage.key.size() > hot::longest_key},
                                {"age_ms", millis(age)}});
  }
  return keys;
}

json::array databases_in(const History& history) {
  const std::vector<Snapshot::Database>& earlier = history.earlier().counters.databases;
  json::array all;
  for (const Snapshot::Database& database : history.latest().counters.databases) {
    const auto before = std::ranges::find(earlier, database.number, &Snapshot::Database::number);
    all.push_back(
        json::object{{"number", database.number},
                     {"requests", growth(before != earlier.end() ? before->requests : 0, database.requests)},
                     {"node", database.node},
                     {"keys", database.keys},
                     {"bytes", database.bytes},
                     {"share", database.share}});
  }
  return all;
}

json::array absorbed_by(const Shared& shared) {
  json::array all;
  for (const auto& [key, command, way, account] : absorption(shared).keys) {
    if (all.size() == keys_listed) break;
    const Database* database = Database::of(key);
    all.push_back(json::object{{"key", hex(Database::shown(key))},
                               {"database", database != nullptr ? database->number : 0},
                               {"command", command},
                               {"way", way},
                               {"requests", account.requests},
                               {"commands_saved", account.commands_saved()},
                               {"bytes_saved", account.bytes_saved()}});
  }
  return all;
}

json::array refusals_of(const Shared& shared) {
  json::array all;
  for (const insight::Refusals::Cause& cause : shared.refusals.causes()) {
    if (all.size() == keys_listed) break;
    json::object own{{"command", cause.command},
                     {"error", hex(cause.error)},
                     {"count", cause.count},
                     {"age_ms", millis(std::chrono::steady_clock::now() - cause.latest)}};
    if (cause.key) own["key"] = hex(*cause.key);
    all.push_back(std::move(own));
  }
  return all;
}

json::array primaries_in(const Snapshot& counters) {
  json::array nodes;
  for (const Snapshot::Node& node : counters.nodes) {
    if (node.primary)
      nodes.push_back(json::object{{"address", node.address}, {"in_trouble", node.in_trouble}});
  }
  return nodes;
}

}  // namespace

std::string Status::text(std::uint64_t after, std::string_view why_unready) {
  const History::Reading& latest = history_.latest();
  if (std::exchange(keys_read_, latest.time) != latest.time) {
    keys_["requests"] = worst(shared_, hot::Measure::requests, sender_.topology());
    keys_["bytes"] = worst(shared_, hot::Measure::bytes, sender_.topology());
    keys_["size"] = worst(shared_, hot::Measure::size, sender_.topology());
  }
  const upkeep::Knowledge known = shared_.knowledge();
  const auto& bounds = metrics::latency_bounds_us;
  return json::serialize(json::object{
      {"unready", why_unready},
      {"started_ms", millis(shared_.started.time_since_epoch())},
      {"uptime_ms", millis(latest.time - shared_.started)},
      {"listen", shared_.settings.listen.text()},
      {"redis_version", known.redis_version},
      {"clients", latest.counters.clients},
      {"nodes", primaries_in(latest.counters)},
      {"seconds", seconds_after(history_, after)},
      {"keys", keys_},
      {"rules", rules_of(known)},
      {"traffic", recent_traffic(history_)},
      {"traffic_ms", millis(latest.time - history_.earlier().time)},
      {"latency_bounds_us", json::array(bounds.begin(), bounds.end())},
      {"moves", moves_in(latest.counters)},
      {"damaged", damaged_lately()},
      {"absorbed", absorbed_by(shared_)},
      {"databases", databases_in(history_)},
      {"refusals", refusals_of(shared_)},
  });
}

}  // namespace keyfan::server::admin
