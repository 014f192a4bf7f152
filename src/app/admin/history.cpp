#include "app/admin/history.hpp"

#include <algorithm>

#include "app/admin/snapshot.hpp"
#include "config/load.hpp"
#include "config/rules.hpp"
#include "session/shared.hpp"

namespace keyfan::server::admin {
namespace {

using metrics::Snapshot;

constexpr std::chrono::seconds period{1};
constexpr std::size_t seconds_kept = 300;
constexpr std::size_t readings_kept = 11;

std::uint64_t requests_in(const Snapshot& counters) {
  std::uint64_t sum = 0;
  for (const Snapshot::Rule& rule : counters.rules) sum += rule.requests;
  return sum;
}

History::Load load_of(const Snapshot& counters, const std::string& address) {
  const auto node = std::ranges::find(counters.nodes, address, &Snapshot::Node::address);
  if (node == counters.nodes.end()) return {};
  return {node->requests, node->bytes_sent + node->bytes_received};
}

}  // namespace

History::History(io::Clock& clock, const Shared& shared) : clock_(clock), shared_(shared) {
  have_rules_changed();
  readings_.push_back({clock_.now(), metrics::take_snapshot(shared_)});
  clock_.after(period, [this] { read(); });
}

void History::read() {
  Reading now{clock_.now(), metrics::take_snapshot(shared_)};
  const Reading& before = latest();
  Second second{.number = seconds_.empty() ? 1 : seconds_.back().number + 1,
                .end = now.time,
                .length = now.time - before.time,
                .requests = growth(requests_in(before.counters), requests_in(now.counters)),
                .rules_changed = have_rules_changed()};
  for (const Snapshot::Node& node : now.counters.nodes) {
    if (!node.primary) continue;
    const Load from = load_of(before.counters, node.address);
    const Load to = load_of(now.counters, node.address);
    second.nodes[node.address] = {growth(from.requests, to.requests), growth(from.bytes, to.bytes)};
  }
  seconds_.push_back(std::move(second));
  if (seconds_.size() > seconds_kept) seconds_.pop_front();
  readings_.push_back(std::move(now));
  if (readings_.size() > readings_kept) readings_.pop_front();
  clock_.after(period, [this] { read(); });
}

bool History::have_rules_changed() {
  const std::shared_ptr<const config::Loaded> file = shared_.knowledge().file;
  if (std::exchange(file_, file) == file) return false;
  std::string rules;
  for (const config::Rule& rule : file->settings.rules) rules += config::describe(rule) + '\n';
  return std::exchange(rules_, rules) != rules;
}

}  // namespace keyfan::server::admin
