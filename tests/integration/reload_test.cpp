#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <catch2/catch.hpp>
#include <csignal>
#include <future>
#include <thread>

#include "support/crowd.hpp"
#include "support/front_end.hpp"
#include "support/paths.hpp"
#include "support/stored_parts.hpp"

namespace keyfan::test {
namespace {

const std::string carts = "rules: [{name: carts, match: 'cart:*', strategy: bucketed_hash, split_at: 50}]";

Command fields(int count) {
  Command words;
  for (int i = 0; i < count; ++i) append(words, command("f" + std::to_string(i), i));
  return words;
}

Reply reload(const Keyfan& proxy, const std::string& yaml) {
  proxy.write_config(yaml);
  return proxy.client()("KEYFAN", "RELOAD");
}

TEST_CASE("reload: a new rule splits big keys while their writers stay connected") {
  Cluster cluster;
  Keyfan proxy(cluster, "cluster:\n  timeout: 20s");
  Client client = proxy.client();
  REQUIRE(client("HSET", "cart:busy", fields(200)) == 200);

  REQUIRE(client("HSET", "cart:idle", fields(200)) == 200);

  std::atomic<bool> stopping = false;
  auto writer = std::async(std::launch::async, [&] {
    Client own = proxy.client();
    std::int64_t count = 0;
    while (!stopping) {
      const Reply reply = own("HINCRBY", "cart:busy", "count", 1);
      insist(reply == ++count, reply);
    }
    return count;
  });
  proxy.write_config("cluster:\n  timeout: 20s\n" + carts);
  proxy.signal(SIGHUP);
  CHECK(wait_until([&] {
    return cluster.direct("TYPE", "cart:busy") == "stream" && stored_parts(cluster, "hash").size() >= 16;
  }));
  CHECK(wait_until([&] { return cluster.direct("TYPE", "cart:idle") == "stream"; }));
  for (int i = 0; i < 5; ++i) CHECK(client("KEYFAN", "RELOAD") == "OK");
  // The record still has the rule, so the data stays in sight.
  CHECK(reload(proxy, "cluster:\n  timeout: 20s").contains("OK, but rule \"carts\" is recorded"));
  stopping = true;
  const std::int64_t count = writer.get();
  CHECK(client("HGET", "cart:busy", "count") == std::to_string(count));
  CHECK(client("HLEN", "cart:busy") == 201);
  CHECK_THAT(proxy.log(), Catch::Contains("is recorded in the cluster but is not in this file"));
}

TEST_CASE("reload: blocked and subscribed clients stay, and follow a rule that comes while they wait") {
  Cluster cluster;
  // Each client has a thread to itself, which no later request wakes.
  const Keyfan proxy(cluster, "threads: 4");
  Client client = proxy.client();
  Client mover = proxy.client();
  Client popper = proxy.client();
  Client listener = proxy.client();
  mover.send("BLMOVE", "{q}:new", "{q}:taken", "LEFT", "RIGHT", 0);
  popper.send("BZPOPMIN", "board", 0);
  REQUIRE(listener("SUBSCRIBE", "news") == array("subscribe", "news", 1));
  wait_until("both wait at their nodes", [&] { return cluster.stat("blocked_clients") == 2; });

  REQUIRE(reload(proxy, R"(threads: 4
rules:
  - {name: taken, match: "{q}:taken", strategy: segmented_list, split_at: 2}
  - {name: boards, match: board, strategy: bucketed_zset, split_at: 2})") == "OK");
  client("RPUSH", "{q}:taken", "a", "b", "c");
  wait_until("the list is split", [&] { return cluster.direct("TYPE", "{q}:taken") == "stream"; });
  client("RPUSH", "{q}:new", "job");
  CHECK(mover.read() == "job");
  CHECK(client("LRANGE", "{q}:taken", 0, -1) == array("a", "b", "c", "job"));

  // The result is split from the start, so the node never sees a sorted set of that name.
  client("ZADD", "scores", 1, "a", 2, "b", 3, "c", 4, "d");
  REQUIRE(client("ZUNIONSTORE", "board", 1, "scores") == 4);
  CHECK(popper.read() == array("board", "a", "1"));
  client("PUBLISH", "news", "m");
  CHECK(listener.read() == array("message", "news", "m"));
}

TEST_CASE("reload: a blocked client goes on waiting where the nodes cannot unblock it") {
  Cluster cluster;
  cluster.on_primaries("ACL", "SETUSER", "default", GENERATE("-client|unblock", "-client|id"));
  const Keyfan proxy(cluster, "");
  Client popper = proxy.client();
  Client client = proxy.client();
  popper.send("BLPOP", "jobs", 0);
  wait_until("it waits at its node", [&] { return cluster.stat("blocked_clients") == 1; });
  REQUIRE(reload(proxy, "rules: [{name: jobs, match: jobs, strategy: segmented_list, split_at: 0}]") == "OK");
  const std::int64_t waits = cluster.calls("blpop");
  wait_until("it has waited twice more", [&] { return cluster.calls("blpop") >= waits + 2; });
  CHECK(client("RPUSH", "jobs", "a") == 1);
  CHECK(popper.read() == array("jobs", "a"));
}

TEST_CASE("reload: a blocked client hears of an unknown outcome if the nodes cease to unblock it") {
  Cluster cluster;
  const Keyfan proxy(cluster, "");
  cluster.on_primaries("ACL", "SETUSER", "default", "-client|unblock");
  Client popper = proxy.client();
  popper.send("BLPOP", "jobs", 0);
  wait_until("it waits at its node", [&] { return cluster.stat("blocked_clients") == 1; });
  REQUIRE(reload(proxy, "rules: [{name: jobs, match: jobs, strategy: segmented_list}]") == "OK");
  CHECK_THAT(popper.read().text, Catch::Contains("forbids CLIENT UNBLOCK") && Catch::Contains("outcome"));
}

TEST_CASE("reload: a write that has waited since before its key's rule finds the split key") {
  Cluster cluster({.primaries = 1});
  Redis& node = cluster.node(0);
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::atomic<bool> has_come = false;
  Port port{};
  const FrontEnd front{node.port(), [&](Command& words) {
                         if (words.back() == "SLOTS")
                           words = {"EVAL_RO",
                                    "return {{0, 16383, {'127.0.0.1', " + std::to_string(port) +
                                        ", redis.call('CLUSTER', 'MYID')}}}",
                                    "0"};
                         if (words.back() == "late" && !has_come.exchange(true)) released.wait_for(patience);
                       }};
  port = front.port();
  const Keyfan stalled("[127.0.0.1:" + std::to_string(port) + "]", "cluster:\n  timeout: 60s\n");
  Client writer = stalled.client();
  writer.send("HSET", "hash", "f", "late");
  wait_until("the write is on its way", [&] { return has_come.load(); });
  const Keyfan other("[127.0.0.1:" + std::to_string(node.port()) + "]",
                     "rules: [{name: hash, match: hash, strategy: bucketed_hash, split_at: 0}]");
  Client client = other.client();
  wait_until("the key is split", [&] {
    client("HSET", "hash", "g", "v");
    return cluster.direct("TYPE", "hash") == "stream";
  });
  release.set_value();
  CHECK(writer.read() == 1);
  CHECK(client("HGET", "hash", "f") == "late");
}

TEST_CASE("reload: a mistake, or a setting that needs a restart, changes nothing") {
  Cluster cluster;
  const Keyfan proxy(cluster, "cache_memory: 1MiB");
  const TempDir folder;
  const std::string included = folder.write("more.yaml", "rules:\n  - {name: more, mach: 'more:*'}\n");
  const std::string kept = "\ncache_memory: 1MiB\nallow_admin: true\n" + carts;
  for (const auto& [yaml, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"thread: 3" + kept, "keyfan.yaml:2: unknown key"},
           {"threads: 3" + kept, "keyfan.yaml:2: `threads` has changed, which needs a restart"},
           {"password: own\ncluster:\n  password: secret" + kept,
            "keyfan.yaml:5: `cluster.password` has changed"},
           {"warn_at: {size: 1KiB}" + kept, "keyfan.yaml:2: `warn_at.size` has changed"},
           {"include: ['" + included + "']" + kept, "more.yaml:2: unknown key"},
           {carts, "keyfan.yaml:2: `cache_memory` was removed"},
       }) {
    const Reply reply = reload(proxy, yaml);
    CHECK(reply.is_error("ERR nothing was reloaded"));
    CHECK_THAT(reply.text, Catch::Contains(complaint));
    CHECK_THAT(proxy.log(), Catch::Contains(complaint) && !Catch::Contains("secret"));
  }
  CHECK(proxy.client()("CONFIG", "RESETSTAT").is_error());
  CHECK(proxy.client()("KEYFAN", "RULES") == array());
  CHECK(cluster.keys().empty());

  CHECK(reload(proxy, kept) == "OK");
  CHECK(proxy.client()("CONFIG", "RESETSTAT") == "OK");
  CHECK(proxy.client()("KEYFAN", "RULES").size() == 1);
}

TEST_CASE("reload: passwords, limits and transactions change on every thread") {
  Cluster cluster;
  const Keyfan proxy(cluster);
  std::array old{proxy.client(), proxy.client()};
  for (Client& client : old) client("PING");  // Until then, its thread may not have taken the connection.
  CHECK(reload(proxy, "password: new\ntransactions: relaxed\nmax_clients: 77") == "OK");
  for (Client& client : old) {
    CHECK(client.pipeline({{"MULTI"}, {"SET", "a", "1"}, {"SET", "b", "1"}, {"EXEC"}}).back() ==
          array(status("OK"), status("OK")));
    CHECK(client("CONFIG", "GET", "maxclients") == array("maxclients", "77"));
    Client fresh = proxy.client();
    CHECK(fresh("KEYFAN", "RELOAD").is_error("NOAUTH"));
    CHECK(fresh("AUTH", "new") == "OK");
  }
}

TEST_CASE("reload: a view follows its rule, and misses no write made while it had none") {
  Cluster cluster;
  const Keyfan proxy(cluster);
  const std::string top = "rules: [{name: z, match: z, top: {refresh: 1h}}]";
  Client client = proxy.client();
  client("ZADD", "z", 1, "a");
  REQUIRE(reload(proxy, top) == "OK");
  CHECK(client("ZRANGE", "z", 0, 0) == array("a"));
  cluster.direct("ZADD", "z", 0, "b");
  CHECK(client("ZRANGE", "z", 0, 0) == array("a"));
  REQUIRE(reload(proxy, "") == "OK");
  CHECK(client("ZRANGE", "z", 0, 0) == array("b"));
  client("ZADD", "z", -1, "c");
  REQUIRE(reload(proxy, top) == "OK");
  CHECK(client("ZRANGE", "z", 0, 0) == array("c"));
}

TEST_CASE("reload: a cache starts, changes its ttl and stops") {
  Cluster cluster;
  const Keyfan proxy(cluster);
  Client client = proxy.client();
  const auto is_cached = [&] {
    const std::int64_t before = cluster.calls("get");
    client("GET", "k");
    return cluster.calls("get") == before;
  };
  for (const char* rule : {"cache: {ttl: 1ms}", "strategy: none"}) {
    REQUIRE(reload(proxy, "rules: [{name: k, match: k, cache: {ttl: 1h}}]") == "OK");
    CHECK(wait_until(is_cached));
    REQUIRE(reload(proxy, std::string{"rules: [{name: k, match: k, "} + rule + "}]") == "OK");
    CHECK_FALSE(is_cached());
    CHECK(wait_until([&] { return !is_cached(); }));
  }
}

TEST_CASE("reload: a SIGHUP while the file is first read is kept for later") {
  const TempDir folder;
  const std::string path = folder.path("keyfan.yaml");
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  Process proxy({keyfan_binary(), "serve", "--config", path});
  int pipe = -1;
  wait_until("keyfan reads its file",
             [&] { return (pipe = open(path.c_str(), O_WRONLY | O_NONBLOCK)) >= 0; });
  proxy.signal(SIGHUP);
  unlink(path.c_str());
  const std::string yaml = "listen: " + std::to_string(free_port()) +
                           "\ncluster: {seeds: [127.0.0.1:" + std::to_string(free_port()) + "]}\n";
  folder.write("keyfan.yaml", yaml);
  CHECK(write(pipe, yaml.data(), yaml.size()) == std::ssize(yaml));
  close(pipe);
  CHECK(wait_until([&] {
    return proxy.status() || (proxy.out() + proxy.err()).find("reloaded " + path) != std::string::npos;
  }));
  proxy.signal(SIGTERM);
  CHECK(proxy.wait() == 0);
}

TEST_CASE("reload: SIGTERM finishes the requests in flight") {
  Cluster cluster;
  Keyfan proxy(cluster, "cluster:\n  timeout: 30s");
  Redis& slow = cluster.node(0);
  const std::string witness = cluster.key_on(cluster.node(1));
  Client client = proxy.client();
  client.send("INCR", cluster.key_on(slow, "warm:"));
  REQUIRE(client.read() == 1);
  const std::string key = cluster.key_on(slow);
  slow.freeze();
  client.send_bytes(encode({"INCR", key}) + encode({"INCR", key}) + encode({"INCR", witness}));
  wait_until("the requests are sent", [&] { return cluster.node(1)("GET", witness) == "1"; });
  // `stop` sends the only signal: a second one could come when the process no longer handles any.
  const std::jthread thawing([&] {
    std::ignore =
        wait_until([&] { return proxy.log().find("finishing the requests in flight") != std::string::npos; });
    slow.thaw();
  });
  proxy.stop();
  CHECK(client.read_until_closed() == ":1\r\n:2\r\n:1\r\n");
}

}  // namespace
}  // namespace keyfan::test
