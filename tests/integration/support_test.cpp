// The other tests are only as good as these helpers.

#include <catch2/catch.hpp>

#include "support/cluster.hpp"

using namespace keyfan::test;

TEST_CASE("the test client tells replies apart in both protocols") {
  const Redis redis;
  const int protocol = GENERATE(2, 3);
  Client client = redis.client(protocol);

  CHECK(client("HSET", "k", "f", 1) == 1);
  CHECK(client("HGET", "k", "f") == "1");
  CHECK(client("HGET", "k", "f") != 1);
  CHECK(client("HLEN", "k") != "1");
  CHECK(client("HEXISTS", "k", "g") == 0);
  CHECK(client("HGET", "k", "g") == nil);
  CHECK(client("HMGET", "k", "f", "g") == array("1", nil));
  CHECK(client("HMGET", "k", "f", "g") != array("1", ""));
  CHECK(client("HSCAN", "k", 0) == array("0", array("f", "1")));
  CHECK(client("HGETALL", "k").type == (protocol == 3 ? Reply::Type::map : Reply::Type::array));
  CHECK(client("GET", "k").is_error("WRONGTYPE"));

  const std::string big(1 << 20, '\n');
  const auto replies = client.pipeline({{"SET", "s", big}, {"GET", "s"}});
  CHECK(replies[0] == status("OK"));
  CHECK(replies[1] == big);

  client.send_bytes("PING\r\nQUIT\r\n");
  CHECK(client.read_until_closed() == "+PONG\r\n+OK\r\n");
}

TEST_CASE("a test server can be frozen, killed and restarted") {
  Redis redis({"--requirepass", "secret"});
  Client client = redis.client();
  redis.freeze();
  client.send("INCR", "n");
  CHECK_FALSE(client.has_input(50ms));
  redis.thaw();
  CHECK(client.read() == 1);
  CHECK(redis.calls("incr") == 1);

  redis.kill();
  CHECK_THROWS(client("PING"));
  redis.restart();
  CHECK(redis("GET", "n") == nil);
}

TEST_CASE("a test cluster moves a slot step by step") {
  Cluster cluster;
  REQUIRE(cluster.direct("MSET", "{a}1", 1, "{a}2", 2) == "OK");
  Redis& source = cluster.owner("a");
  Redis& target = cluster.other_than(source);

  SlotMove move = cluster.begin_move(cluster.slot_of("a"), target);
  move.move_key("{a}1");
  CHECK(source("GET", "{a}1").is_error("ASK"));
  CHECK(source("GET", "{a}2") == "2");
  move.finish();
  CHECK(source("GET", "{a}2").is_error("MOVED"));
  CHECK(target.keys() == Command{"{a}1", "{a}2"});

  cluster.move_slot(move.slot, source);
  CHECK(source("GET", "{a}1") == "1");
}

TEST_CASE("a test cluster has replicas that can take over") {
  Cluster cluster({.replicas_each = 1});
  const std::string key = cluster.key_on(cluster.node(1));
  REQUIRE(cluster.direct("SET", key, "v") == "OK");

  Redis& replica = cluster.replica_of(cluster.node(1));
  replica.must("CLUSTER", "FAILOVER");
  wait_until("the replica is a primary", [&] { return replica("ROLE")[0] == "master"; });
  cluster.wait_until_settled();
  CHECK(&cluster.owner(key) == &replica);
  CHECK(cluster.direct("GET", key) == "v");
}
