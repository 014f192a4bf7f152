#include "app/cpus.hpp"

#include <catch2/catch.hpp>
#include <fstream>

#include "support/files.hpp"

namespace keyfan::test {
namespace {

using Files = std::vector<std::pair<std::string, std::string>>;

unsigned cpus_with(const Files& files) {
  const TempDir root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories(std::filesystem::path{root.path(name)}.parent_path());
    std::ofstream{root.path(name)} << text << '\n';
  }
  return server::usable_cpus(root.path(""));
}

TEST_CASE("threads: auto follows a cgroup's quota, in either version") {
  const unsigned all = cpus_with({});
  const std::pair<std::string, std::string> two{"proc/self/cgroup", "0::/pod/app"};
  CHECK(cpus_with({two, {"sys/fs/cgroup/pod/app/cpu.max", "max 100000"}}) == all);
  CHECK(cpus_with({two,
                   {"sys/fs/cgroup/pod/app/cpu.max", "max 100000"},
                   {"sys/fs/cgroup/pod/cpu.max", "50000 100000"}}) == 1);
  CHECK(cpus_with({two, {"sys/fs/cgroup/cpu.max", "150000 100000"}}) == std::min(all, 2U));

  const std::pair<std::string, std::string> one{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1"};
  const std::pair<std::string, std::string> period{"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"};
  CHECK(cpus_with({one, period, {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"}}) == all);
  CHECK(cpus_with({one, period, {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000"}}) == 1);
}

}  // namespace
}  // namespace keyfan::test
