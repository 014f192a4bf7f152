// Clusters that change, and clients that ask too much or make no sense.

#include <sys/resource.h>

#include <catch2/catch.hpp>

#include "support/keyfan.hpp"
#include "support/paths.hpp"

using namespace keyfan::test;
using Catch::Contains;

namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;
const std::string long_timeout = "cluster:\n  timeout: 60s\n";

std::string repeated(const Command& words, std::size_t count) {
  const std::string one = encode(words);
  std::string all;
  while (count-- > 0) all += one;
  return all;
}

}  // namespace

TEST_CASE("faults: nodes known by host name are added and removed") {
  const Command by_name{"--cluster-announce-hostname", "localhost", "--cluster-preferred-endpoint-type",
                        "hostname"};
  Cluster cluster({.primaries = 2, .options = by_name});
  const Keyfan proxy("[localhost:" + std::to_string(cluster.node(0).port()) + "]", long_timeout);
  Client client = proxy.client();
  REQUIRE(client("INCR", "n") == 1);

  Redis& home = cluster.owner("n");
  const int slot = cluster.slot_of("n");
  const Port bus = free_port();
  Redis added(command("--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-allow-replica-migration",
                      "no", by_name));
  const std::string id = added.must("CLUSTER", "MYID").text;
  cluster.on_primaries("CLUSTER", "MEET", "127.0.0.1", added.port(), bus);
  wait_until("the node has joined", [&] {
    return added.must("CLUSTER", "INFO").contains("cluster_state:ok") &&
           home.must("CLUSTER", "NODES").contains(id);
  });
  SlotMove away = cluster.begin_move(slot, added);
  away.move_all_keys();
  CHECK(client("INCR", "n") == 2);
  away.finish();
  CHECK(client("INCR", "n") == 3);
  CHECK(added("GET", "n") == "3");

  SlotMove back{slot, added, home};
  back.begin();
  back.finish();
  cluster.wait_until_settled();
  added.kill();
  cluster.on_primaries("CLUSTER", "FORGET", id);
  REQUIRE(wait_until([&] { return client("GET", "n") == "3"; }));
  CHECK(client("INCR", "n") == 4);
}

TEST_CASE("faults: 2,000 unread replies of 1 MiB cost little memory and hold nobody up") {
  Cluster cluster({.primaries = 1});
  const Keyfan proxy(cluster, "threads: 1\n" + long_timeout);
  Client other = proxy.client();
  const std::string value(mebibyte, 'x');
  REQUIRE(other("SET", "big", value) == "OK");
  const std::size_t idle = proxy.peak_memory();
  Client slow = proxy.client();
  slow.send_bytes(repeated({"GET", "big"}, 2000));
  REQUIRE(slow.has_input(patience));
  for (int i = 1; i <= 500; ++i) REQUIRE(other("INCR", "n") == i);
  CHECK(cluster.calls("get") < 100);
  for (int i = 0; i < 100; ++i) REQUIRE((slow.read() == value));
  CHECK(proxy.peak_memory() < idle + 128 * mebibyte);
  CHECK(cluster.stat("used_memory_peak") < std::int64_t{64} << 20);
}

TEST_CASE("faults: a frozen node holds back no reply that comes before its own") {
  Cluster cluster;
  const Keyfan proxy(cluster, "threads: 1\ncluster:\n  timeout: 1h\n");
  const std::string healthy = cluster.key_on(cluster.node(0));
  const std::string frozen = cluster.key_on(cluster.node(1));
  Client client = proxy.client();
  REQUIRE(client("MSET", healthy, "a", frozen, "b") == "OK");

  cluster.node(1).freeze();
  client.send_bytes(encode({"GET", healthy}) + encode({"GET", frozen}));
  CHECK(client.read() == "a");
  Client other = proxy.client();
  for (int i = 0; i < 20; ++i) {
    other.send("APPEND", frozen, "+");
    CHECK(proxy.client()("GET", healthy) == "a");
  }
  cluster.node(1).thaw();
  CHECK(client.read() == "b");
  for (int i = 0; i < 20; ++i) CHECK(other.read() == i + 2);
}

TEST_CASE("faults: a client may write a whole pipeline before it reads") {
  Cluster cluster({.primaries = 1});
  const Keyfan proxy(cluster, long_timeout);
  Client client = proxy.client();
  const std::string value(32 << 10, 'x');
  // Each direction is far more than the sockets' buffers hold.
  client.send_bytes(repeated({"SET", "k", value, "GET"}, 1500));
  CHECK(client.read() == nil);
  for (int i = 1; i < 1500; ++i) REQUIRE((client.read() == value));
}

TEST_CASE("faults: a malformed count of keys gets Redis's error, and no redirect") {
  Cluster cluster;
  const Keyfan proxy(cluster, long_timeout);
  const Redis redis;
  Client client = proxy.client();
  Client reference = redis.client();
  for (const std::string count : {"1e400", " 1", "2x", "4294967298", "-4294967294"}) {
    for (const Command& start : std::vector<Command>{{"ZUNION"},
                                                     {"ZUNIONSTORE", "c"},
                                                     {"SINTERCARD"},
                                                     {"LMPOP"},
                                                     {"BLMPOP", "1"},
                                                     {"EVAL", "return 1"}}) {
      CAPTURE(start, count);
      CHECK(client(start, count, "a", "b", "LEFT").text == reference(start, count, "a", "b", "LEFT").text);
    }
  }
}

TEST_CASE("faults: bad input gets Redis's answer, and costs no memory") {
  Cluster cluster({.primaries = 1});
  const Keyfan proxy(cluster,
                     long_timeout + "rules: [{name: h, match: 'h*', strategy: bucketed_hash, split_at: 0}]");
  const Redis redis;
  for (const std::string broken : {"*x\r\n", "*2147483648\r\n", "*1\r\n+PING\r\n", "*1\r\n\n\r\n",
                                   "*1\r\n$-1\r\n", "*1\r\n$536870913\r\n", "GET \"open\r\n"}) {
    const auto converse = [&](Client client) {
      client.send_bytes(encode({"SET", "k", "1"}) + encode({"INCR", "k"}) + broken + encode({"INCR", "k"}));
      return client.read_until_closed();
    };
    CHECK(converse(proxy.client()) == converse(redis.client()));
    CHECK(cluster.direct("GET", "k") == "2");
  }

  const std::size_t idle = proxy.peak_memory();
  std::vector<Client> boasters;
  for (int i = 0; i < 20; ++i) {
    Client& boaster = boasters.emplace_back(proxy.client());
    boaster.send_bytes(i % 2 == 0 ? "PING\r\n*2147483647\r\n$1\r\na\r\n" : "PING\r\n*1\r\n$536870912\r\nabc");
    REQUIRE(boaster.read() == "PONG");
  }
  CHECK(proxy.peak_memory() < idle + 128 * mebibyte);

  Client client = proxy.client();
  const std::string forgery = "\r\n+FORGED\r\n";
  CHECK(client("GET", "keyfan:" + forgery).is_error("ERR"));
  CHECK(client("NOSUCH", forgery).is_error("ERR"));
  CHECK(client("HSET", "h" + forgery, "f", "private") == 1);
  wait_until("the log names the key", [&] {
    client("HSET", "h" + forgery, "f", "private");
    return proxy.log().find("FORGED") != std::string::npos;
  });
  CHECK(client("PING") == "PONG");
  CHECK_THAT(proxy.log(), !Contains("\n+FORGED") && !Contains("private"));
}

TEST_CASE("faults: too many clients are refused, and running out of descriptors is survived") {
  Cluster cluster({.primaries = 1});
  const TempDir directory;
  const Port port = free_port();
  const std::string yaml =
      "listen: " + std::to_string(port) +
      "\nthreads: 1\nmax_clients: 100\ncluster: {timeout: 60s, seeds: " + cluster.seeds() + "}\n";
  Process proxy(command("sh", "-c", "ulimit -Sn 40 && exec \"$@\"", "sh", keyfan_binary(), "serve",
                        "--config", directory.write("keyfan.yaml", yaml)));
  const auto wait_for_log = [&](const std::string& text) {
    wait_until("the log says " + text, [&] { return proxy.err().find(text) != std::string::npos; });
  };
  wait_for_log("listening on");
  std::vector<Client> clients;
  for (int i = 1; i <= 100; ++i) REQUIRE(clients.emplace_back(port)("INCR", "n") == i);
  CHECK(Client(port).read_until_closed() == "-ERR max number of clients reached\r\n");
  clients.erase(clients.begin() + 1, clients.end());
  wait_until("there is room again", [&] {
    Client client(port);
    return !client.has_input(200ms) && client("PING") == "PONG";
  });

  rlimit usual{};
  REQUIRE(prlimit(proxy.pid(), RLIMIT_NOFILE, nullptr, &usual) == 0);
  const rlimit none{0, usual.rlim_max};
  REQUIRE(prlimit(proxy.pid(), RLIMIT_NOFILE, &none, nullptr) == 0);
  Client waiting(port);
  wait_for_log("cannot accept connections");
  CHECK(clients[0]("INCR", "n") == 101);
  REQUIRE(prlimit(proxy.pid(), RLIMIT_NOFILE, &usual, nullptr) == 0);
  CHECK(waiting("INCR", "n") == 102);
}
