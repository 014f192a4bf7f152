#pragma once

#include <string>

#include "parts/store.hpp"

namespace keyfan::parts {

/// The error for a command that stops, with no effect, at a ReplicaBarrier that did not pass.
inline std::string unreplicated() { return io::not_run("a replica lags, or a primary has just failed"); }

/// Neither reaches a client: whoever catches it runs the command in the way that it names.
inline io::Failure needs_locks() { return {io::Fault::Kind::needs_locks, io::not_run("it needs locks")}; }
inline io::Failure needs_whole() {
  return {io::Fault::Kind::needs_whole, io::not_run("it needs its key whole")};
}

}  // namespace keyfan::parts
