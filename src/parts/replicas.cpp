#include "parts/replicas.hpp"

#include <algorithm>

#include "cluster/redirect.hpp"
#include "cluster/topology.hpp"
#include "parts/layout.hpp"
#include "parts/timing.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

constexpr std::size_t last_attempt = 2;

const cluster::Script marker_script{"allow-oom", "return redis.call('SET', KEYS[1], 1, 'PX', 1000)"};

/// The marker's name on `node`. Another `attempt` gives another slot, since one that migrates takes no new
/// key.
std::optional<std::string> marker_on(const cluster::Topology& topology, const config::Address& node,
                                     std::size_t attempt) {
  for (std::size_t step = 0; step < cluster::slot_count; ++step) {
    const cluster::Slot slot = cluster::slot_numbered((attempt * 4099 + step) * 10125);
    const auto owner = topology.owner(slot);
    if (owner && topology.primaries()[*owner].address == node) {
      return std::string{reserved_prefix} + "marker:{" + std::string{cluster::tag_for(slot)} + "}";
    }
  }
  return std::nullopt;
}

io::Task<bool> replicas_catch_up(cluster::Sender& sender, config::Address node) {
  const auto limit = std::chrono::ceil<Millis>(sender.timeout() / 4);
  const auto [online, acknowledged] = co_await wait_for_replicas(sender, node, std::nullopt, limit);
  co_return acknowledged >= online;
}

/// Writes follow a redirect at once, and the slot map only later. So this asks the `owner` that the map names
/// whether the slot has gone, or is going, to another node, and waits there too.
io::Task<bool> heir_catches_up(cluster::Sender& sender, config::Address owner, cluster::Slot slot) {
  const resp::Frame reply =
      co_await cluster::frame(sender, Command::on_node(owner, "EXISTS", never_key(slot)));
  const std::optional<cluster::Redirect> redirect = cluster::redirect_in(reply, slot, owner);
  if (!redirect) co_return true;
  // A new node has no place for a marker until it owns its first slot.
  if (!redirect->moved && !marker_on(sender.topology(), redirect->target, 0)) co_return true;
  co_return co_await replicas_catch_up(sender, redirect->target);
}

}  // namespace

std::vector<std::string> markers_on(const cluster::Topology& topology, const config::Address& node) {
  std::vector<std::string> names;
  for (std::size_t attempt = 0; attempt <= last_attempt; ++attempt) {
    auto name = marker_on(topology, node, attempt);
    if (name && std::ranges::count(names, *name) == 0) names.push_back(std::move(*name));
  }
  return names;
}

io::Task<Replication> wait_for_replicas(cluster::Sender& sender, config::Address node,
                                        std::optional<std::int64_t> wanted, Millis limit) {
  // The node knows its replicas sooner, and misses a dead one sooner, than the slot map does.
  const resp::Value info = co_await cluster::call(sender, Command::on_node(node, "INFO", "replication"));
  if (info.text.find("role:master") == std::string::npos)
    co_await io::fail("ERR node " + node.text() + " is no longer a primary");
  Replication counts;
  for (std::size_t at = 0; (at = info.text.find(",state=online", at + 1)) != std::string::npos;)
    ++counts.online;
  if (counts.online == 0) co_return counts;

  for (std::size_t attempt = 0;; ++attempt) {
    const auto marker = marker_on(sender.topology(), node, attempt);
    if (!marker) co_await io::fail("ERR node " + node.text() + " owns no slot any more");
    Command wait = Command::on_node(node, "WAIT", wanted.value_or(counts.online), limit.count());
    wait.after(Command::eval(marker_script, {}, 1, *marker)).via(cluster::Line::wait);
    const resp::Value reply = co_await cluster::try_call(sender, std::move(wait));
    counts.acknowledged = reply.integer;
    if (!reply.is_error()) co_return counts;
    const bool redirected = reply.text.starts_with("ASK ") || reply.text.starts_with("MOVED ");
    if (!redirected || attempt == last_attempt)
      co_await io::fail("ERR node " + node.text() + " cannot wait for its replicas: " + reply.text);
  }
}

ReplicaBarrier::ReplicaBarrier(cluster::Sender& sender) : sender_(sender) {
  for (const cluster::Primary& primary : sender.topology().primaries()) primaries_.push_back(primary.address);
}

io::Task<bool> ReplicaBarrier::pass(std::optional<cluster::Slot> slot) const {
  return pass_slots(slot ? std::vector{*slot} : std::vector<cluster::Slot>{});
}

io::Task<bool> ReplicaBarrier::pass_slots(std::vector<cluster::Slot> slots) const {
  std::vector<io::Task<bool>> waits;
  const cluster::Topology& topology = sender_.topology();
  const auto& primaries = topology.primaries();
  const bool has_replicas = std::ranges::any_of(
      primaries, [](const cluster::Primary& primary) { return !primary.replicas.empty(); });
  std::vector<bool> is_awaited(primaries.size(), slots.empty());
  for (const cluster::Slot slot : slots) {
    const std::optional<std::size_t> owner = topology.owner(slot);
    if (!owner) co_return false;
    is_awaited[*owner] = true;
    if (has_replicas) waits.push_back(heir_catches_up(sender_, primaries[*owner].address, slot));
  }
  for (std::size_t i = 0; i < primaries.size(); ++i) {
    if (is_awaited[i]) waits.push_back(replicas_catch_up(sender_, primaries[i].address));
  }
  const bool replaced = std::ranges::any_of(primaries_, [&](const config::Address& earlier) {
    return std::ranges::find(primaries, earlier, &cluster::Primary::address) == primaries.end();
  });
  if (replaced || waits.empty()) co_return false;
  const auto results = co_await io::attempt_all(std::move(waits));
  co_return std::ranges::all_of(results, [](const auto& result) { return result.value.value_or(false); });
}

}  // namespace keyfan::parts
