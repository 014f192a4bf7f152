#include "parts/replicas.hpp"

#include <algorithm>

#include "cluster/owner.hpp"
#include "cluster/redirect.hpp"
#include "parts/layout.hpp"
#include "parts/marker.hpp"
#include "parts/replica_watch.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

/// Writes follow a redirect at once, and the slot map only later. So this asks the `owner` that the map names
/// whether any of the slots has gone, or is going, to another node, and waits there too.
io::Task<std::vector<Standing>> wait_at_heirs(cluster::Sender& sender, config::Address owner,
                                              std::vector<cluster::Slot> slots) {
  std::vector<Command> probes;
  probes.reserve(slots.size());
  for (const cluster::Slot slot : slots)
    probes.push_back(Command::on_node(owner, "EXISTS", never_key(slot)).impatient());
  const auto replies = co_await cluster::frames(sender, std::move(probes));
  std::vector<io::Task<Standing>> waits;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (const auto redirect = cluster::redirect_in(replies[i], slots[i], owner))
      waits.push_back(ReplicaWatch::of(sender, redirect->target).wait(slots[i]));
  }
  co_return co_await io::all(std::move(waits));
}

io::Task<std::vector<Standing>> wait_at(cluster::Sender& sender, config::Address owner) {
  const Standing standing = co_await ReplicaWatch::of(sender, owner).wait();
  co_return std::vector<Standing>(1, standing);
}

}  // namespace

ReplicaBarrier::ReplicaBarrier(cluster::Sender& sender) : sender_(sender) {
  for (const cluster::Primary& primary : sender.topology().primaries()) {
    primaries_.push_back(primary.address);
    has_replicas_ |= !primary.replicas.empty();
  }
}

io::Task<bool> ReplicaBarrier::pass(std::optional<cluster::Slot> slot) const {
  return pass_slots(slot ? std::vector{*slot} : std::vector<cluster::Slot>{});
}

io::Task<bool> ReplicaBarrier::pass_slots(std::vector<cluster::Slot> slots, Millis written_off) const {
  const cluster::Topology& topology = sender_.topology();
  const auto& primaries = topology.primaries();
  std::ranges::sort(slots);
  slots.erase(std::unique(slots.begin(), slots.end()), slots.end());
  std::vector<std::vector<cluster::Slot>> owned(primaries.size());
  for (const cluster::Slot slot : slots) {
    const std::optional<std::size_t> owner = topology.owner(slot);
    if (!owner) co_return false;
    owned[*owner].push_back(slot);
  }
  const bool any_replica = std::ranges::any_of(
      primaries, [](const cluster::Primary& primary) { return !primary.replicas.empty(); });

  std::vector<io::Task<std::vector<Standing>>> waits;
  for (std::size_t i = 0; i < primaries.size(); ++i) {
    if (!slots.empty() && owned[i].empty()) continue;
    const config::Address& owner = primaries[i].address;
    if (may_be_successor(owner)) co_return false;
    waits.push_back(wait_at(sender_, owner));
    if (any_replica && !slots.empty()) waits.push_back(wait_at_heirs(sender_, owner, std::move(owned[i])));
  }
  if (waits.empty()) co_return false;
  const std::size_t all_at_once = waits.size();
  const auto found = co_await io::all(std::move(waits), all_at_once);
  for (const std::vector<Standing>& some : found) {
    for (const Standing& standing : some) {
      // Nothing that soon expires is put on such a node.
      if (standing.is_unknown && written_off < replica_written_off) continue;
      if (!standing.is_safe(written_off)) co_return false;
    }
  }
  co_return true;
}

io::Task<bool> ReplicaBarrier::is_unbroken(cluster::Slot slot) const {
  const config::Address* owner = cluster::owner_address(sender_.topology(), slot);
  if (owner == nullptr || may_be_successor(*owner)) co_return false;
  const auto links = co_await io::attempt(marker::read_links(sender_, *owner, false));
  co_return links.value.has_value();
}

bool ReplicaBarrier::may_be_successor(const config::Address& primary) const {
  const auto has_left = [&](const config::Address& earlier) {
    return std::ranges::count(sender_.topology().primaries(), earlier, &cluster::Primary::address) == 0;
  };
  return std::ranges::count(primaries_, primary) == 0 && std::ranges::any_of(primaries_, has_left);
}

io::Task<bool> ReplicaBarrier::pass_in_order(cluster::Slot slot) const {
  const bool replicated = co_await pass(slot);
  if (replicated) co_return true;
  co_return co_await is_unbroken(slot);
}

io::Task<bool> ReplicaBarrier::pass_before(cluster::Slot slot, cluster::Slot next) const {
  return share_a_node(sender_.topology(), slot, next) ? pass_in_order(slot) : pass(slot);
}

bool share_a_node(const cluster::Topology& map, cluster::Slot one, cluster::Slot other) {
  return map.owner(one) && map.owner(one) == map.owner(other);
}

io::Task<bool> is_any_blind(cluster::Sender& sender, std::vector<cluster::Slot> slots) {
  std::vector<io::Task<bool>> looks;
  const cluster::Topology& map = sender.topology();
  for (std::size_t i = 0; i < map.primaries().size(); ++i) {
    if (std::ranges::any_of(slots, [&](cluster::Slot slot) { return map.owner(slot) == i; }))
      looks.push_back(ReplicaWatch::of(sender, map.primaries()[i].address).is_blind());
  }
  const auto found = co_await io::all(std::move(looks));
  co_return std::ranges::count(found, true) > 0;
}

bool is_troubled(cluster::Sender& sender, cluster::Slot slot) {
  const config::Address* owner = cluster::owner_address(sender.topology(), slot);
  return owner != nullptr && ReplicaWatch::of(sender, *owner).is_troubled();
}

}  // namespace keyfan::parts
