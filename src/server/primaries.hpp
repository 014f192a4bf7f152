#pragma once

#include <vector>

#include "cluster/command.hpp"

namespace keyfan::server {

/// In the order of their first slots. Fails with CLUSTERDOWN while there is no slot map.
io::Task<std::vector<config::Address>> primaries_of(cluster::Sender& sender);

/// Sends the words to each of the nodes at once, and gives every reply, errors too.
io::Task<std::vector<resp::Frame>> on_nodes(cluster::Sender& sender, std::vector<config::Address> nodes,
                                            resp::Words words);
/// The same, to every primary.
io::Task<std::vector<resp::Frame>> on_primaries(cluster::Sender& sender, resp::Words words);

/// The client's reply to a change that every node had to make: the first error, or else the first reply.
resp::Frame all_or_error(const std::vector<resp::Frame>& replies);

}  // namespace keyfan::server
