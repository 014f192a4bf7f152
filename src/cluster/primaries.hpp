#pragma once

#include <vector>

#include "cluster/command.hpp"
#include "cluster/topology.hpp"

namespace keyfan::cluster {

/// Of the primaries, in the order of their first slots.
std::vector<config::Address> addresses_in(const Topology& map);
/// By this thread's map, which lacks a new primary until a redirect points to it. Never empty.
io::Task<std::vector<config::Address>> known_primaries(Sender& sender);
/// The map as a node has it now, for a command that must miss no primary.
io::Task<Topology> current_map(Sender& sender);

/// Sends the words to each of the nodes at once, and gives every reply, errors too.
io::Task<std::vector<resp::Frame>> on_nodes(Sender& sender, std::vector<config::Address> nodes,
                                            resp::Words words);
/// The same, to every primary.
io::Task<std::vector<resp::Frame>> on_primaries(Sender& sender, resp::Words words);

/// The reply of the first primary that answers.
io::Task<resp::Frame> ask_any_primary(Sender& sender, resp::Words words, resp::Protocol protocol);

/// The client's reply to a change that every node had to make: the first error, or else the first reply.
resp::Frame all_or_error(const std::vector<resp::Frame>& replies);

}  // namespace keyfan::cluster
