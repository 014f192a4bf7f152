#pragma once

#include <string>
#include <vector>

#include "cluster/sender.hpp"
#include "io/task.hpp"

namespace keyfan::upkeep {

/// Commands that a node forbids or has renamed away, and that one feature needs.
constexpr std::string_view unblocking = "ending a blocked command at once";

struct Lack {
  std::string complaint;  ///< A sentence that starts with the node's address.
  std::string_view feature;
  bool fatal = false;  ///< keyfan cannot serve without them.
};

/// Changes nothing on the node. Fails if the node cannot answer now.
io::Task<std::vector<Lack>> find_lacks(cluster::Sender& sender, config::Address node, bool has_rules);

}  // namespace keyfan::upkeep
