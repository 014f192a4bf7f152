#pragma once

#include "cluster/topology.hpp"

namespace keyfan::cluster {

/// Null if the map names no owner of the slot. It points into the map.
inline const Address* owner_address(const Topology& map, Slot slot) {
  const auto place = map.owner(slot);
  return place ? &map.primaries()[*place].address : nullptr;
}

}  // namespace keyfan::cluster
