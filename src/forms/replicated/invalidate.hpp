#pragma once

#include "cluster/sender.hpp"
#include "forms/replicated/copies.hpp"
#include "io/task.hpp"

namespace keyfan::replicated {

/// Once it succeeds, no copy of what the key held before it was called can be read or installed, even after a
/// failover. Where it cannot remove one, it waits for that one to expire. It fails, with the error for an
/// unknown outcome, if that would take too long or it cannot learn how long.
io::Task<> invalidate(cluster::Sender& sender, Copies copies);

/// Removes every key's tokens and then copies from these nodes: no copy of what any key held before the call
/// remains.
io::Task<> invalidate_all(cluster::Sender& sender, std::vector<config::Address> nodes);

}  // namespace keyfan::replicated
