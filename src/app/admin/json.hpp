#pragma once

#include <boost/algorithm/hex.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <iterator>
#include <string>
#include <string_view>

#include "cluster/owner.hpp"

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
  const config::Address* owner = cluster::owner_address(map, cluster::slot_of(key));
  return owner != nullptr ? owner->text() : "";
}

}  // namespace keyfan::server::admin
