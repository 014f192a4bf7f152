#pragma once

#include "insight/metrics/snapshot.hpp"

namespace keyfan::server {
struct Shared;
}

namespace keyfan::metrics {

/// From any thread. It reads the workers' counters where they lie, and so waits for none of them.
Snapshot take_snapshot(const server::Shared& shared);

}  // namespace keyfan::metrics
