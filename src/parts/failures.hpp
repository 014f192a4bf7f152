#pragma once

#include <string>

#include "cluster/errors.hpp"
#include "parts/store.hpp"

namespace keyfan::parts {

/// Await it to fail with `outdated`.
inline io::Fail start_over() { return io::fail(std::string{outdated}); }

/// The error for a command that stops, with no effect, at a ReplicaBarrier that did not pass.
inline std::string unreplicated() { return cluster::not_run("a replica lags, or a primary has just failed"); }

}  // namespace keyfan::parts
