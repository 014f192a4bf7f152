#include "app/admin/snapshot.hpp"

#include <map>

#include "cache/wrappers.hpp"
#include "cluster/traffic.hpp"
#include "insight/observe/trial.hpp"
#include "io/block_memory.hpp"
#include "parts/activity.hpp"
#include "session/hot_keys.hpp"
#include "session/worker.hpp"

namespace keyfan::metrics {
namespace {

using server::Shared;
using server::Worker;
using upkeep::Knowledge;

void add_nodes(Snapshot& snapshot) {
  cluster::Traffic::for_each([&](const std::string& address, const cluster::Traffic& traffic) {
    if (snapshot.nodes.empty() || snapshot.nodes.back().address != address)
      snapshot.nodes.push_back({address});
    Snapshot::Node& node = snapshot.nodes.back();
    node.primary |= traffic.in_map.get() > 0;
    node.in_trouble |= traffic.in_trouble.get() > 0;
    node.requests += traffic.commands.get();
    node.bytes_sent += traffic.bytes_sent.get();
    node.bytes_received += traffic.bytes_received.get();
    snapshot.moved_redirects += traffic.moved.get();
    snapshot.ask_redirects += traffic.asked.get();
  });
}

void add(Snapshot::Command& command, const Row& row) {
  for (std::size_t i = 0; i < row.latency.size(); ++i) {
    const std::int64_t count = row.latency[i].get();
    command.latency[i] += count;
    command.requests += count;
  }
  command.latency_sum += std::chrono::nanoseconds{row.nanoseconds.get()};
  command.requests += row.untimed.get();
  command.errors += row.errors.get();
  command.fan_out += row.fan_out.get();
}

void add_requests(Snapshot& snapshot, const std::vector<Worker*>& workers) {
  std::map<std::pair<std::string_view, std::string_view>, Snapshot::Command> commands;
  std::map<std::string_view, Snapshot::Rule> rules;
  for (const Worker* worker : workers) {
    worker->ledger.for_each([&](const std::string& name, const Row& row) {
      add(commands[{row.rule, name}], row);
      Snapshot::Rule& rule = rules[row.rule];
      rule.cache_hits += row.cache_hits.get();
      rule.cache_misses += row.cache_misses.get();
    });
  }
  for (auto& [names, command] : commands) {
    command.rule = names.first;
    command.name = names.second;
    Snapshot::Rule& rule = rules[names.first];
    rule.requests += command.requests;
    rule.errors += command.errors;
    rule.fan_out += command.fan_out;
    snapshot.commands.push_back(std::move(command));
  }
  for (auto& [name, rule] : rules) {
    rule.name = name;
    snapshot.rules.push_back(std::move(rule));
  }
}

void add_observed(Snapshot& snapshot, const upkeep::Knowledge& known) {
  if (!known.trial) return;
  for (const observe::Trial::Candidate& candidate : known.trial->candidates()) {
    observe::Findings::Summary found = candidate.findings->summary();
    snapshot.observed.push_back({candidate.rule().name, static_cast<std::uint64_t>(found.commands),
                                 found.big_keys, found.whole_keys, std::move(found.refusals),
                                 std::move(found.whole_uses), std::move(found.scripts)});
  }
}

void add_databases(Snapshot& snapshot, const Shared& shared, const std::vector<Worker*>& workers) {
  const std::vector<Snapshot::Database> measured = shared.databases();
  for (unsigned number = 0; number < config::most_databases; ++number) {
    const auto found = std::ranges::find(measured, number, &Snapshot::Database::number);
    Snapshot::Database database = found != measured.end() ? *found : Snapshot::Database{number};
    for (const Worker* worker : workers) database.requests += worker->requests_by_database[number].get();
    if (database.requests > 0 || number == 0) snapshot.databases.push_back(std::move(database));
  }
}

std::string rule_numbered(const upkeep::Knowledge& known, std::uint32_t number) {
  if (!known.rules) return {};
  const auto found = std::ranges::find(known.rules->all(), number, &LiveRule::number);
  return found != known.rules->all().end() ? found->name : std::string{};
}

void add_upkeep(Snapshot& snapshot, const upkeep::Knowledge& known) {
  for (parts::MoveInProgress& move : parts::moves_in_progress()) {
    snapshot.moves.push_back({std::move(move.key), rule_numbered(known, move.rule),
                              std::string{parts::name_of(move.kind)}, std::string{move.stage}, move.started});
  }
  const parts::Activity& activity = parts::activity;
  snapshot.moves_done = activity.moves_done;
  snapshot.moves_failed = activity.moves_failed;
  snapshot.keys_damaged = activity.keys_damaged;
  snapshot.janitor = {activity.janitor_passes, activity.janitor_failures, activity.entries_checked,
                      activity.layouts_retired, activity.strays_removed};
}

}  // namespace

Snapshot take_snapshot(const Shared& shared) {
  Snapshot snapshot;
  snapshot.started = shared.started_at;
  const std::vector<Worker*> workers = shared.workers();
  add_nodes(snapshot);
  add_requests(snapshot, workers);
  add_databases(snapshot, shared, workers);
  const Knowledge known = shared.knowledge();
  add_observed(snapshot, known);
  add_upkeep(snapshot, known);
  snapshot.clients = shared.admitted;
  snapshot.max_clients = shared.most_clients;
  snapshot.buffer_bytes = io::block_memory();
  const server::Absorption absorbed = server::absorption(shared);
  snapshot.absorbed = absorbed.total;
  snapshot.absorbed_keys = absorbed.keys.size();
  snapshot.cache_bytes = shared.pool->used();
  for (const Worker* worker : workers) snapshot.cache_bytes += worker->caches->cache.figures().bytes;
  return snapshot;
}

}  // namespace keyfan::metrics
