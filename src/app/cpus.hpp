#pragma once

#include <filesystem>

namespace keyfan::server {

/// The CPUs that the process may run on, or fewer under a cgroup's quota, rounded up. `root` holds /proc and
/// /sys.
unsigned usable_cpus(const std::filesystem::path& root = "/");

}  // namespace keyfan::server
