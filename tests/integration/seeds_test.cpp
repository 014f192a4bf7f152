#include <catch2/catch.hpp>
#include <future>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

Outcome migrate(const TempDir& directory, const std::string& seeds, const std::string& timeout) {
  const std::string path =
      directory.write("keyfan.yaml", "cluster: {seeds: " + seeds + ", timeout: " + timeout + "}\n");
  return run_keyfan({"migrate", "--config", path});
}

TEST_CASE("seeds: a subcommand waits for the slot map, and says so if none comes") {
  Cluster cluster{{.primaries = 1}};
  const TempDir directory;
  Redis& node = cluster.node(0);
  node.must("ACL", "SETUSER", "default", "-cluster|slots");

  const Outcome refused = migrate(directory, cluster.seeds(), "1s");
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Catch::Contains("no seed gives a slot map"));

  const auto refusals = [&] { return node("ACL", "LOG")[0][1].integer(); };
  const auto before = refusals();
  auto late = std::async(std::launch::async, [&] { return migrate(directory, cluster.seeds(), "30s"); });
  wait_until("the map is refused twice more", [&] { return refusals() >= before + 2; });
  node.must("ACL", "SETUSER", "default", "+cluster|slots");
  CHECK(late.get().status == 0);
}

}  // namespace
}  // namespace keyfan::test
