#include <catch2/catch.hpp>

#include "support/crowd.hpp"

namespace keyfan::test {
namespace {

const Command top_ten{"ZREVRANGE", "z:a", "0", "9", "WITHSCORES"};

TEST_CASE("top: writes by any route and thread show at once, and cost no rebuilds") {
  const std::string strategy = GENERATE("", "strategy: bucketed_zset, split_at: 100, buckets: 4, ");
  Cluster cluster;
  const Keyfan proxy(cluster, "cluster:\n  timeout: 20s\nrules: [{name: z, match: 'z:*', " + strategy +
                                  "top: {refresh: 1h}}]");
  Client client = proxy.client();
  Command members;
  for (int i = 0; i < 500; ++i) append(members, command(i, "m" + std::to_string(i)));
  cluster.direct("ZADD", "source", members);
  REQUIRE(client("ZUNIONSTORE", "z:a", 1, "source") == 500);
  const auto is_current = [&] {
    std::vector<std::string> all = client("ZREVRANGE", "z:a", 0, 10, "WITHSCORES").strings();
    all.resize(std::min<std::size_t>(all.size(), 20));
    return client(top_ten).strings() == all;
  };
  REQUIRE(is_current());

  std::vector<Command> stream;
  for (int i = 0; i < 300; ++i) {
    stream.push_back(
        command(i % 2 == 0 ? "ZADD" : "ZINCRBY", "z:a", 1000 + i, "m" + std::to_string(i * 7 % 50)));
    stream.push_back(top_ten);
  }
  const std::int64_t before = cluster.stat("total_commands_processed");
  client.pipeline(stream);
  CHECK(cluster.stat("total_commands_processed") - before < 500);
  CHECK(is_current());

  const std::int64_t rebuilds = cluster.calls("zrevrange") + cluster.calls("zrevrangebyscore");
  on_clients(6, proxy, proxy, [](Client& own, int /*number*/) {
    for (int i = 0; i < 100; ++i) {
      const Reply score = own("ZINCRBY", "z:a", 100'000, "leader");
      const Reply seen = own(top_ten);
      const Reply& shown = seen[0].type == Reply::Type::array ? seen[0][1] : seen[1];
      insist(std::stod(shown.text) >= std::stod(score.text), seen);
    }
  });
  CHECK(cluster.calls("zrevrange") + cluster.calls("zrevrangebyscore") == rebuilds);
  CHECK(client(top_ten)[1] == "60000000");

  std::vector<Command> writes{
      {"ZPOPMAX", "z:a"}, {"ZUNIONSTORE", "z:a", "1", "source"}, {"ZREM", "z:a", "m499"}};
  if (strategy.empty()) writes.push_back({"EVAL", "return redis.call('ZPOPMAX', KEYS[1])", "1", "z:a"});
  writes.push_back({"PEXPIRE", "z:a", "0"});
  for (const Command& write : writes) {
    INFO(write[0]);
    CHECK_FALSE(proxy.client()(write).is_error());
    CHECK(is_current());
  }
}

TEST_CASE("top: another writer shows after refresh, and at once under WATCH") {
  Cluster cluster;
  const Keyfan proxy(cluster, "rules: [{name: z, match: 'z:*', top: {refresh: 200ms}}]");
  Client client = proxy.client();
  CHECK(client(top_ten).size() == 0);
  cluster.direct("ZADD", "z:a", 1, "m");
  CHECK(wait_until([&] { return client(top_ten) == array("m", "1"); }));
  cluster.direct("ZADD", "z:a", 2, "m");
  client("WATCH", "z:a");
  CHECK(client(top_ten) == array("m", "2"));
}

TEST_CASE("top: with a cache, deeper reads are cached, writes reach both, and hits count as hot") {
  Cluster cluster({.primaries = 1});
  const Keyfan proxy(cluster,
                     "rules: [{name: z, match: 'z:*', top: {size: 2, refresh: 1h}, cache: {ttl: 1h}}]");
  Client client = proxy.client();
  const Command first{"ZREVRANGE", "z:a", "0", "1"};
  const Command all{"ZRANGE", "z:a", "0", "-1"};
  client("ZADD", "z:a", 1, "a", 2, "b", 3, "c");
  const auto replies = client.pipeline({first, all, {"ZINCRBY", "z:a", "9", "a"}, first, all});
  CHECK(replies[0] == array("c", "b"));
  CHECK(replies[1] == array("a", "b", "c"));
  CHECK(replies[3] == array("a", "c"));
  CHECK(replies[4] == array("b", "c", "a"));

  client.pipeline(std::vector(300, command("GET", "plain")));
  client.pipeline(std::vector(600, command("ZRANGE", "z:cached", "0", "-1")));
  client.pipeline(std::vector(1200, first));
  CHECK(cluster.calls("zrange") + cluster.calls("zrevrange") < 300);
  const Reply hot = client("KEYFAN", "HOTKEYS");
  CHECK(hot[0][0] == "z:a");
  CHECK(hot[1][0] == "z:cached");
  CHECK(hot[2][0] == "plain");
}

}  // namespace
}  // namespace keyfan::test
