#pragma once

#include <boost/algorithm/hex.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <iterator>
#include <string>
#include <string_view>

#include "cluster/topology.hpp"

// What the page's two documents have in common.
namespace keyfan::server::admin {

namespace json = boost::json;

/// How users' text travels to the page: JSON has no form for bytes that are not UTF-8.
inline std::string hex(std::string_view bytes) {
  std::string digits;
  boost::algorithm::hex_lower(bytes.begin(), bytes.end(), std::back_inserter(digits));
  return digits;
}

/// Empty if no primary is known to own the key's slot.
inline std::string node_of(const cluster::Topology& map, std::string_view key) {
  const auto owner = map.owner(cluster::slot_of(key));
  return owner ? map.primaries()[*owner].address.text() : "";
}

}  // namespace keyfan::server::admin
