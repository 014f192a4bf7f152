// Clusters whose nodes announce names.

#include <catch2/catch.hpp>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;

TEST_CASE("host names: the cache tracks each node once") {
  Cluster cluster({.options = {"--cluster-announce-hostname", "localhost",
                               "--cluster-preferred-endpoint-type", "hostname"}});
  wait_until("the nodes know each other's names", [&] {
    return std::ranges::none_of(cluster.primaries(), [](Redis* node) {
      return std::ranges::any_of((*node)("CLUSTER", "SLOTS").elements,
                                 [](const Reply& range) { return range[2][0] == "?"; });
    });
  });
  const Keyfan proxy(cluster, "autopilot: false\nrules: [{name: c, match: 'c:*', cache: {ttl: 1m}}]");
  CHECK(proxy.client()("GET", "c:1") == nil);
  const std::int64_t looks = cluster.calls("cluster|nodes");
  wait_until("it has looked for new primaries twice",
             [&] { return cluster.calls("cluster|nodes") >= looks + 2; });
  for (Redis* node : cluster.primaries()) CHECK(node->stat("tracking_clients") == 1);
}

TEST_CASE("host names: a redirect to a node with no known name leads to the same host") {
  Cluster cluster({.options = {"--cluster-preferred-endpoint-type", "hostname"}});
  const Keyfan proxy(cluster);
  Client client = proxy.client();
  CHECK(client("SET", "k", "v") == "OK");
  Redis& source = cluster.owner("k");
  SlotMove move = cluster.begin_move(cluster.slot_of("k"), cluster.other_than(source));
  move.move_key("k");
  REQUIRE_THAT(source("GET", "k").text, Catch::StartsWith("ASK ") && Contains(" ?:"));
  CHECK(client("GET", "k") == "v");
  move.finish();
  REQUIRE_THAT(source("GET", "k").text, Catch::StartsWith("MOVED ") && Contains(" ?:"));
  CHECK(client("APPEND", "k", "w") == 2);
  CHECK(move.target("GET", "k") == "vw");
}

}  // namespace
}  // namespace keyfan::test
