// Keys under no rule, through the real proxy.

#include <atomic>
#include <catch2/catch.hpp>
#include <future>

#include "support/keyfan.hpp"

using namespace keyfan::test;

namespace {

constexpr std::string_view long_timeout = "cluster:\n  timeout: 60s\n";
constexpr std::string_view short_timeout = "threads: 1\ncluster:\n  timeout: 1s\n";

/// Pipelines a command that counts, such as INCR, on another thread until it is told to stop.
class Counter {
 public:
  Counter(const Keyfan& proxy, const Command& words, std::size_t depth)
      : fault_(std::async(std::launch::async, [this, port = proxy.port(), batch = std::vector(depth, words)] {
          Client client(port);
          while (!stopping_) {
            for (const Reply& reply : client.pipeline(batch)) {
              if (reply != ++count_) return to_string(reply) + " in place of " + std::to_string(count_);
            }
          }
          return std::string{};
        })) {}
  ~Counter() { stopping_ = true; }

  void wait_for_more() {
    const std::int64_t before = count_;
    wait_until("the counter goes on",
               [&] { return count_ > before || fault_.wait_for(0s) == std::future_status::ready; });
  }
  /// Checks that the replies were 1, 2, 3 and so on, and gives the last.
  std::int64_t stop() {
    stopping_ = true;
    CHECK_THAT(fault_.get(), Catch::Equals(""));
    return count_;
  }

 private:
  std::atomic<bool> stopping_ = false;
  std::atomic<std::int64_t> count_ = 0;
  std::future<std::string> fault_;
};

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace

TEST_CASE("data path: plain commands answer as one Redis does") {
  Cluster cluster;
  const Keyfan proxy(cluster, long_timeout);
  Redis redis;

  std::vector<Command> commands{
      {"NOSUCH", "a", "b"},
      {"PING"},
      {"GET"},
      {"MSET", "a", "1", "b", "2", "{abc", "3", "{}abc", "4", "a", "5"},
      {"MSET", "a", "1", "b"},
      {"HSET", "h", "f", "1"},
      {"HGETALL", "h"},
      {"ZADD", "z", "1.5", "m"},
      {"ZSCORE", "z", "m"},
      {"MGET", "b", "absent", "a", "h", "{abc", "b", "{}abc"},
      {"EXISTS", "a", "b", "a", "absent"},
      {"TOUCH", "a", "b", "absent"},
      {"DEL", "a", "h", "a", "absent"},
      {"UNLINK", "b", "z"},
      {"MGET", "a", "b"},
      {"SET", "big", std::string(3 << 20, 'x')},
      {"GET", "big"},
  };
  for (int i = 0; i < 1000; ++i) {
    const std::string key = "n:" + std::to_string(i % 300);
    commands.push_back(i % 10 == 0 ? command("MGET", key, "n:1", "n:2") : command("INCRBY", key, i));
  }
  for (const int protocol : {2, 3}) {
    const auto expected = redis.client(protocol).pipeline(commands);
    const auto replies = proxy.client(protocol).pipeline(commands);
    for (std::size_t i = 0; i < commands.size(); ++i) {
      CAPTURE(protocol, i, commands[i][0]);
      REQUIRE(replies[i] == expected[i]);
    }
  }
  CHECK(cluster.slot_owner(444)("GET", "{abc") == "3");
  CHECK(cluster.slot_owner(5980)("GET", "{}abc") == "4");

  INFO("inline commands, and a protocol error after the replies before it");
  const auto converse = [](Client client) {
    client.send_bytes("SET k \"a b\"\r\n\r\nGET k\nMGET k 'no such'\r\n*1\r\n$x\r\nPING\r\n");
    return client.read_until_closed();
  };
  CHECK(converse(proxy.client()) == converse(redis.client()));
}

TEST_CASE("data path: a pipeline keeps its order while its slot moves") {
  Cluster cluster;
  const Keyfan proxy(cluster, long_timeout);
  const int slot = cluster.slot_of("list");
  Client client = proxy.client();
  std::vector<std::string> expected;
  const auto push = [&] {
    std::string batch;
    for (int i = 0; i < 2500; ++i) {
      batch += encode(command("RPUSH", "list", expected.emplace_back(std::to_string(expected.size()))));
    }
    client.send_bytes(batch);
  };
  std::int64_t length = 0;
  const auto read_up_to = [&](std::int64_t last) {
    while (length < last) REQUIRE(client.read() == ++length);
  };

  push();
  read_up_to(1);
  SlotMove move = cluster.begin_move(slot, cluster.other_than(cluster.slot_owner(slot)));
  push();
  move.move_key("list");
  push();
  read_up_to(5500);
  move.finish();
  push();
  read_up_to(10000);
  CHECK((client("LRANGE", "list", 0, -1).strings() == expected));
}

TEST_CASE("data path: a busy connection that falls silent is served when it goes on") {
  Cluster cluster;
  const Keyfan proxy(cluster, "");
  Client client = proxy.client();
  const std::string value(100, 'v');
  const std::vector<Command> appends(10, command("APPEND", "k", value));
  for (int round = 1; round <= 2; ++round) {
    for (int i = 0; i < 50; ++i) client.pipeline(appends);
    // Meanwhile the proxy takes its larger buffer back.
    CHECK(client("BLPOP", "absent", "0.3") == nil);
    CHECK(client("STRLEN", "k") == round * 50'000);
  }
}

TEST_CASE("data path: each INCR applies once while its slot moves away and back") {
  Cluster cluster;
  const Keyfan proxy(cluster, long_timeout);
  const int slot = cluster.slot_of("{n}");
  Redis& home = cluster.slot_owner(slot);
  Redis& away = cluster.other_than(home);
  Counter single(proxy, {"INCR", "{n}single"}, 1);
  Counter piped(proxy, {"INCR", "{n}piped"}, 200);
  Client client = proxy.client();
  REQUIRE(client("MSET", "{n}a", 1, "{n}b", 2) == "OK");

  for (Redis* target : {&away, &home, &away, &home}) {
    piped.wait_for_more();
    SlotMove move = cluster.begin_move(slot, *target);
    move.move_key("{n}piped");
    move.move_key("{n}a");
    client.send("MGET", "{n}a", "{n}b");
    single.wait_for_more();
    piped.wait_for_more();
    move.finish();
    CHECK(client.read() == array("1", "2"));
  }
  const std::int64_t singles = single.stop();
  const std::int64_t pipelined = piped.stop();
  CHECK(home("MGET", "{n}single", "{n}piped") == array(std::to_string(singles), std::to_string(pipelined)));
}

TEST_CASE("data path: a frozen, disconnected or restarted node costs errors, and then recovers") {
  Cluster cluster;
  const Keyfan proxy(cluster, short_timeout);
  Redis& node = cluster.node(1);
  const std::string mine = cluster.key_on(node, "mine:");
  const std::string yours = cluster.key_on(node, "yours:");
  const std::string elsewhere = cluster.key_on(cluster.node(2));
  Client client = proxy.client();
  Client other = proxy.client();
  REQUIRE(client("MSET", mine, "mine", yours, "yours", elsewhere, "elsewhere") == "OK");

  node.freeze();
  const Reply timed_out = client("GET", mine);
  CHECK(timed_out.is_error("ERR"));
  CHECK(timed_out.contains(node.address()));
  CHECK(client("GET", elsewhere) == "elsewhere");
  CHECK(client("MSET", elsewhere, "changed", mine, "never").is_error("ERR"));
  other.send("GET", yours);
  node.thaw();
  const Reply after = other.read();
  CHECK((after == "yours" || after.is_error("TRYAGAIN")));
  REQUIRE(wait_until([&] { return other("GET", yours) == "yours"; }));
  CHECK(client("GET", mine) == "mine");
  CHECK(occurrences(proxy.log(), "[warning] node " + node.address() + " did not answer") == 1);
  CHECK(occurrences(proxy.log(), node.address() + " answers again") == 1);

  node.must("CLIENT", "KILL", "TYPE", "normal");
  REQUIRE(wait_until([&] { return client("GET", mine) == "mine"; }));

  node.kill();
  REQUIRE(wait_until([&] { return client("SET", mine, "never").is_error("TRYAGAIN"); }));
  node.restart();
  REQUIRE(wait_until([&] { return client("GET", mine) == nil; }));
}

TEST_CASE("data path: a failover needs no restart") {
  Cluster cluster({.replicas_each = 1});
  const Keyfan proxy(cluster, long_timeout);
  Redis& first = cluster.owner("n");
  Redis& second = cluster.replica_of(first);

  Counter counter(proxy, {"INCR", "n"}, 20);
  counter.wait_for_more();
  second.must("CLUSTER", "FAILOVER");
  wait_until("the nodes have swapped roles", [&] { return first("ROLE")[0] == "slave"; });
  counter.wait_for_more();
  const std::string count = std::to_string(counter.stop());

  Client replica = first.client();
  replica("READONLY");
  wait_until("the replica has every write", [&] { return replica("GET", "n") == count; });
  second.kill();
  first.must("CLUSTER", "FAILOVER", "TAKEOVER");
  Client client = proxy.client();
  CHECK(wait_until([&] { return client("GET", "n") == count; }));
}
