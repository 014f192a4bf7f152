#pragma once

#include <string>

#include "cluster/command.hpp"

/// A ticket decides, once and for all, whether a renamed value has reached its destination. It lies in the
/// destination's slot, where the script that installs the value turns it from `open` to `used`. An absent one
/// is void.
namespace keyfan::parts::ticket {

/// Before the source is touched.
cluster::Command open(const std::string& name);

/// True if the ticket was used, and replicas have had their time to learn that. Otherwise it never will be.
io::Task<bool> settle(cluster::Sender& sender, std::string name);

}  // namespace keyfan::parts::ticket
