#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "cluster/command.hpp"
#include "cluster/topology.hpp"

// A node runs all the commands that it has received before it looks at another connection, so whatever is in
// flight together is one wait for its other clients.
namespace keyfan::parts {

/// About a millisecond of a node's work: elements that it lists or frees, and bytes whose bits it counts.
constexpr std::uint64_t elements_at_once = 2048;
constexpr std::uint64_t bytes_at_once = std::uint64_t{1} << 20;

/// How many commands on parts of size `each` to keep in flight, for every primary to have about `at_once`.
inline std::size_t window_for(const cluster::Sender& sender, std::uint64_t each, std::uint64_t at_once) {
  const std::size_t nodes = std::max<std::size_t>(sender.topology().primaries().size(), 1);
  const std::uint64_t per_node = std::max<std::uint64_t>(at_once / std::max<std::uint64_t>(each, 1), 1);
  return std::min<std::size_t>(nodes * per_node, cluster::default_window);
}

}  // namespace keyfan::parts
