#pragma once

#include <optional>
#include <vector>

#include "cluster/command.hpp"

namespace keyfan::parts {

/// Waits for replicas to have what was written since its construction.
///
/// WAIT covers only the writes of its own connection, but a node replicates in order. So a marker is
/// written and awaited on a connection kept for that, and everything before it is covered too.
class ReplicaBarrier {
 public:
  explicit ReplicaBarrier(cluster::Sender& sender);

  /// True once the replicas of every primary, or only of the owner of `slot`, have caught up. False if one
  /// lags, or if a primary has been replaced meanwhile and its successor may lack those writes.
  [[nodiscard]] io::Task<bool> pass(std::optional<cluster::Slot> slot = std::nullopt) const;

 private:
  cluster::Sender& sender_;
  std::vector<config::Address> primaries_;
};

}  // namespace keyfan::parts
