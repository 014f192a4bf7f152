// Nodes are known by their ids, and not by their addresses.

#include <catch2/catch.hpp>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

/// Has the node forget its cluster, and be the whole of a new one.
void estrange(Redis& node) {
  node.must("FLUSHALL");
  node.must("CLUSTER", "RESET", "HARD");
  node.must("CLUSTER", "ADDSLOTSRANGE", 0, 16383);
  node.restart();
  wait_until("the new cluster is up",
             [&] { return node.must("CLUSTER", "INFO").contains("cluster_state:ok"); });
}

TEST_CASE("strangers: another cluster's node at a dead node's address gets no command, and gives no map") {
  Cluster cluster({.options = {"--cluster-require-full-coverage", "no"}});
  const Keyfan proxy(cluster, "cluster:\n  timeout: 500ms\n");
  Client client = proxy.client();
  Redis& stranger = cluster.node(1);
  const std::string lost = cluster.key_on(stranger);
  const std::string kept = cluster.key_on(cluster.node(0));
  REQUIRE(client("INCR", kept) == 1);
  // The others do not notice, and so go on naming the address.
  cluster.node(0).freeze();
  cluster.node(2).freeze();
  estrange(stranger);
  CHECK(client("SET", lost, "v").is_error());
  CHECK(client("BLPOP", lost, 1).is_error());
  cluster.node(0).thaw();
  cluster.node(2).thaw();

  wait_until("the others serve again", [&] { return client("GET", kept) == "1"; });
  for (int count = 2; count < 200; ++count) REQUIRE(client("INCR", kept) == count);
  CHECK(client("SET", lost, "v").is_error());
  CHECK(stranger.keys().empty());
}

TEST_CASE("strangers: a cluster that is built anew at the seeds is served") {
  Cluster cluster({.primaries = 1});
  const Keyfan proxy(cluster);
  Client client = proxy.client();
  REQUIRE(client("SET", "k", "old") == "OK");
  estrange(cluster.node(0));
  wait_until("the new cluster is served", [&] { return client("SET", "k", "new") == "OK"; });
  CHECK(cluster.node(0)("GET", "k") == "new");
  proxy.wait_for_log("most seeds are in another one now");
}

}  // namespace
}  // namespace keyfan::test
