#pragma once

#include <string_view>

#include "cluster/errors.hpp"

namespace keyfan::cluster {

/// Whether the error tells of a node or slot that is out of service, and so is no verdict on the command.
inline bool says_outage(std::string_view error) { return says_not_run(error) || says_unknown_outcome(error); }

}  // namespace keyfan::cluster
