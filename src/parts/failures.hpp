#pragma once

#include <string>

#include "parts/store.hpp"

namespace keyfan::parts {

/// The error for a command that stops, with no effect, at a ReplicaBarrier that did not pass.
inline std::string unreplicated() { return io::not_run("a replica lags, or a primary has just failed"); }

}  // namespace keyfan::parts
