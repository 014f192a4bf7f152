#pragma once

#include <optional>
#include <vector>

#include "cluster/command.hpp"
#include "parts/timing.hpp"

namespace keyfan::parts {

struct Replication {
  std::int64_t online = 0;
  std::int64_t acknowledged = 0;
};

/// Waits up to `limit` for `wanted` replicas of a primary, or all that are online, to have all its writes.
///
/// WAIT covers only the writes of its own connection, but a node replicates in order. So a marker is
/// written and awaited on a connection kept for that, and everything before it is covered too.
io::Task<Replication> wait_for_replicas(cluster::Sender& sender, config::Address node,
                                        std::optional<std::int64_t> wanted, Millis limit);

/// Every name that such a marker may have on the node.
std::vector<std::string> markers_on(const cluster::Topology& topology, const config::Address& node);

/// Waits for replicas to have what was written since its construction.
class ReplicaBarrier {
 public:
  explicit ReplicaBarrier(cluster::Sender& sender);

  /// True once the replicas of every primary, or only of the owner of `slot`, have caught up. False if one
  /// lags, or if a primary has been replaced meanwhile and its successor may lack those writes.
  [[nodiscard]] io::Task<bool> pass(std::optional<cluster::Slot> slot = std::nullopt) const;
  /// The same for the owners of `slots`, or for every primary if there are none.
  [[nodiscard]] io::Task<bool> pass_slots(std::vector<cluster::Slot> slots) const;

 private:
  cluster::Sender& sender_;
  std::vector<config::Address> primaries_;
};

}  // namespace keyfan::parts
