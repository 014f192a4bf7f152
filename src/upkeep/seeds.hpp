#pragma once

#include <vector>

#include "cluster/sender.hpp"
#include "io/task.hpp"

namespace keyfan::upkeep {

/// Prints what is wrong with each seed that cannot be used, and fails if that is all of them. Otherwise it
/// ends once the slot map is known.
io::Task<> reach_cluster(cluster::Sender& sender, const std::vector<config::Address>& seeds);

}  // namespace keyfan::upkeep
