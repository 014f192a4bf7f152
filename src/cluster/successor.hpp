#pragma once

#include <optional>

#include "cluster/topology.hpp"
#include "io/loop.hpp"
#include "io/task.hpp"

namespace keyfan::cluster {

/// The map of the cluster that more than half of the seeds are in now, whatever their ids. It tells a cluster
/// that was built anew from a stranger that has got one node's address.
io::Task<std::optional<Topology>> map_at_seeds(io::Loop& loop, config::ClusterSettings settings);

}  // namespace keyfan::cluster
