#pragma once

#include <vector>

#include "cluster/command.hpp"
#include "cluster/topology.hpp"

namespace keyfan::server::keyspace {

/// Every primary that may hold keys now, also one that owns no slot yet. A migrating key goes only from an
/// earlier of them to a later one, so whoever visits them in order meets it.
struct Holders {
  static io::Task<Holders> read(cluster::Sender& sender);
  /// Each node once.
  [[nodiscard]] std::vector<config::Address> all() const;

  cluster::Topology map;
  std::vector<config::Address> others;     ///< In the order of their first slots.
  std::vector<config::Address> importing;  ///< Twice over, if one of them also gives a slot away.
};

}  // namespace keyfan::server::keyspace
