#pragma once

#include <optional>
#include <string_view>

#include "cluster/topology.hpp"

namespace keyfan::cluster {

struct Redirect {
  bool moved = false;  ///< MOVED; otherwise ASK.
  Address target;
};

/// The redirect in a frame that `source` sent for a request on `slot`. An error that names another slot, or
/// `source` itself, is none: a script made it up.
std::optional<Redirect> redirect_in(std::string_view frame, Slot slot, const Address& source);

/// Redis's refusal of a command whose keys a migration has put on two nodes.
inline bool is_split_by_migration(std::string_view frame) {
  return frame == "-TRYAGAIN Multiple keys request during rehashing of slot\r\n";
}

/// An error that a change of the slot map may explain.
inline bool hints_at_new_map(std::string_view frame) {
  return frame.starts_with("-CLUSTERDOWN ") || frame.starts_with("-LOADING ") ||
         frame.starts_with("-READONLY ");
}

}  // namespace keyfan::cluster
