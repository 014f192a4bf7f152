#pragma once

#include <string>

#include "cluster/command.hpp"
#include "parts/layout.hpp"

/// A ticket decides, once and for all, whether a renamed value has reached its destination. It lies in the
/// destination's slot, where the script that installs the value turns it from `open` to `used`. An absent one
/// is void.
namespace keyfan::parts::ticket {

/// `start` is the reserved prefix, or that of a numbered database.
std::string name(std::string_view start, cluster::Slot slot, Id id);

/// Before the source is touched.
cluster::Command open(const std::string& name);

/// True if the ticket was used and the destination's replicas know it, so that the source may end. False if
/// it never will be used. Fails if it was used and a replica lags: the source must then be kept, and held.
/// On the node of `source` no replica is needed, since a failover drops the later write first.
io::Task<bool> settle(cluster::Sender& sender, std::string name, cluster::Slot source);

}  // namespace keyfan::parts::ticket
