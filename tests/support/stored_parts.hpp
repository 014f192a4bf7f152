#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/cluster.hpp"

namespace keyfan::test {

/// The names of all parts of this Redis type that hold data, which leaves out fences.
inline std::vector<std::string> stored_parts(Cluster& cluster, std::string_view type = "string") {
  std::vector<std::string> names = cluster.keys("keyfan:[0-9]*:{*}:????????????????:*[0-9]");
  std::erase_if(names, [&](const std::string& name) {
    Redis& node = cluster.owner(name);
    // Twice, since a move's fence may go in between.
    return node("TYPE", name) != type || (type == "string" && node("GETRANGE", name, 0, 5) == "fence") ||
           (type == "set" && node("SISMEMBER", name, "fence") == 1) || node("TYPE", name) != type;
  });
  return names;
}

}  // namespace keyfan::test
