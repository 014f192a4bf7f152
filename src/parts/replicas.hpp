#pragma once

#include <optional>
#include <vector>

#include "cluster/command.hpp"
#include "parts/timing.hpp"

namespace keyfan::parts {

/// A replica whose link is down can still be promoted, so it counts until it has been away for this long.
constexpr Millis replica_written_off = std::chrono::minutes{15};

/// Waits for replicas to have what was written since its construction. One sender's waiters share one wait
/// for each node, and where a replica is known to be behind, the answer comes without waiting.
class ReplicaBarrier {
 public:
  explicit ReplicaBarrier(cluster::Sender& sender);

  /// True once the replicas of every primary, or only of the owner of `slot`, have caught up. False if one
  /// lags or is away, or if the primary has been replaced meanwhile and its successor may lack those writes.
  [[nodiscard]] io::Task<bool> pass(std::optional<cluster::Slot> slot = std::nullopt) const;
  /// The same for the owners of `slots`, or for every primary if there are none. A replica that has been away
  /// for `written_off` does not count.
  [[nodiscard]] io::Task<bool> pass_slots(std::vector<cluster::Slot> slots,
                                          Millis written_off = replica_written_off) const;
  /// Whether the slot's owner is still a primary, and has replaced none meanwhile. It waits for no replica.
  [[nodiscard]] io::Task<bool> is_unbroken(cluster::Slot slot) const;
  /// For writes that a failover can only drop together with all that the node takes after them: as `pass`,
  /// but lag is passed over.
  [[nodiscard]] io::Task<bool> pass_in_order(cluster::Slot slot) const;
  /// For writes to `slot` that must outlast a coming one to `next`: `pass_in_order` if one node owns both,
  /// else `pass`.
  [[nodiscard]] io::Task<bool> pass_before(cluster::Slot slot, cluster::Slot next) const;

  /// Whether the slot map listed any replica when the barrier was made.
  [[nodiscard]] bool has_replicas() const { return has_replicas_; }

 private:
  [[nodiscard]] bool may_be_successor(const config::Address& primary) const;

  cluster::Sender& sender_;
  std::vector<config::Address> primaries_;
  bool has_replicas_ = false;
};

/// Whether one node owns both slots.
bool share_a_node(const cluster::Topology& map, cluster::Slot one, cluster::Slot other);

/// Whether the owner of one of the slots has replicas, and no way to tell how far they are.
io::Task<bool> is_any_blind(cluster::Sender& sender, std::vector<cluster::Slot> slots);

/// Whether the slot's owner has held up a barrier of this sender within the last second. It asks no node.
bool is_troubled(cluster::Sender& sender, cluster::Slot slot);

}  // namespace keyfan::parts
