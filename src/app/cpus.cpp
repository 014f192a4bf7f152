#include "app/cpus.hpp"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace keyfan::server {
namespace {

namespace fs = std::filesystem;

/// cgroup v2 has both numbers in one file. For no limit it writes `max`, and v1 writes -1.
unsigned within_quota(unsigned count, const fs::path& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream{group / "cpu.max"} >> quota >> period)) {
    std::ifstream{group / "cpu.cfs_quota_us"} >> quota;
    std::ifstream{group / "cpu.cfs_period_us"} >> period;
  }
  if (quota <= 0 || period <= 0) return count;
  return static_cast<unsigned>(std::min<std::int64_t>(count, (quota + period - 1) / period));
}

}  // namespace

unsigned usable_cpus(const fs::path& root) {
  cpu_set_t cpus;
  unsigned count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
  std::ifstream groups{root / "proc/self/cgroup"};
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const bool is_cpu = ("," + controllers + ",").find(",cpu,") != std::string::npos;
    if (!controllers.empty() && !is_cpu) continue;
    // Any ancestor may set the limit, and a container may see its own group as the top.
    fs::path group = root / (is_cpu ? "sys/fs/cgroup/cpu" : "sys/fs/cgroup");
    count = within_quota(count, group);
    for (const fs::path& name : fs::path{path}.relative_path()) count = within_quota(count, group /= name);
  }
  return count;
}

}  // namespace keyfan::server
