#include <catch2/catch.hpp>

#include "cache/extension.hpp"
#include "cluster/router.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

const std::string chunked = "strategy: chunked_string, part_size: 64, cache: {ttl: 1h}";
const std::string long_value(200, 'v');

std::string rule(const std::string& kind, const std::string& every = "1h") {
  return "rules: [{name: s, match: 's:*', touch_every: " + every + ", " + kind + "}]";
}

TEST_CASE("touch_every: GETEX is a read that keeps its key alive") {
  const std::string kind = GENERATE("strategy: replicated, copies: 2", "cache: {ttl: 1s}");
  Cluster cluster;
  const Keyfan proxy(cluster, rule(kind));
  Client client = proxy.client();
  const auto ttl = [&] { return cluster.direct("TTL", "s:a").integer(); };
  const Command getex{"GETEX", "s:a", "EX", "1000"};
  client("SET", "s:a", "v");
  for (const Reply& reply : client.pipeline(std::vector<Command>(500, getex))) REQUIRE(reply == "v");
  CHECK(cluster.calls("getex") == 1);
  if (kind.starts_with("cache")) CHECK(cluster.calls("get") < 100);
  CHECK(ttl() > 900);

  CHECK(client.pipeline({{"SET", "s:a", "w", "EX", "100"}, getex})[1] == "w");
  CHECK(ttl() > 900);
  cluster.direct("EXPIRE", "s:a", 100);
  CHECK(wait_until([&] { return client(getex) == "w" && ttl() > 900; }));
  client("GETEX", "s:a", "EX", 200);
  CHECK(ttl() <= 200);
  client("GETEX", "s:a", "PERSIST");
  CHECK(ttl() == -1);
  CHECK(client("GETEX", "s:a", "EX", 0).is_error("ERR invalid expire time"));
  CHECK(client("GETEX", "s:a", "EX").is_error("ERR syntax error"));

  // With no further read, the expiry still moves to where the last one put it.
  client("GETEX", "s:a", "PX", 4000);
  const std::int64_t first = cluster.direct("PEXPIRETIME", "s:a").integer();
  wait_until("time passes", [&] { return cluster.direct("PTTL", "s:a").integer() < 3800; });
  CHECK(client("GETEX", "s:a", "PX", 4000) == "w");
  CHECK(wait_until([&] { return cluster.direct("PEXPIRETIME", "s:a").integer() > first + 100; }, 10s));
}

TEST_CASE("touch_every: what is owed is paid under any strategy, and undoes no later TTL") {
  const std::string kind =
      GENERATE(as<std::string>{}, "cache: {ttl: 1h}", "strategy: replicated, copies: 2, cache: {ttl: 1h}",
               "strategy: packed_strings, expected_keys: 1000, cache: {ttl: 1h}", chunked);
  INFO(kind);
  Cluster cluster({.primaries = 1});
  const Keyfan proxy(cluster, rule(kind, "1s"));
  Client client = proxy.client();
  const auto expiry = [&](const std::string& key) { return client("PEXPIRETIME", key).integer(); };
  const auto getex = [](const std::string& key) { return command("GETEX", key, "EX", 100); };

  // The last key's extension falls due last.
  const std::vector<std::string> keys{"s:checked", "s:cut", "s:persisted", "s:extended"};
  for (const std::string& key : keys) client.pipeline({{"SET", key, long_value}, getex(key)});
  const std::int64_t first = expiry("s:extended");
  wait_until("a check is due", [&] { return client("PTTL", "s:extended").integer() < 99'800; });

  // Behind the proxy, so that the next read finds a changed TTL.
  cluster.direct("EXPIRE", "s:checked", 500);
  CHECK(client.pipeline({getex("s:checked"), {"PERSIST", "s:checked"}})[1] == 1);
  // So slight a cut looks like another proxy's extension.
  CHECK(client.pipeline({getex("s:cut"), command("PEXPIREAT", "s:cut", first + 50)})[0] == long_value);
  client.pipeline({getex("s:persisted"), {"PERSIST", "s:persisted"}});
  CHECK(client(getex("s:extended")) == long_value);

  wait_until("it is extended", [&] { return expiry("s:extended") >= first + 200; });
  CHECK(client("TTL", "s:extended").integer() <= 100);
  CHECK(expiry("s:checked") == -1);
  CHECK(expiry("s:cut") == first + 50);
  CHECK(expiry("s:persisted") == -1);
}

TEST_CASE("touch_every: an extension that fails is tried again") {
  Cluster cluster({.primaries = 1});
  const Keyfan proxy(cluster, rule("cache: {}", "1s"));
  Client client = proxy.client();
  Redis& node = cluster.node(0);
  node.must("ACL", "SETUSER", "default", "-pexpireat", "-pexpire");
  client.pipeline({{"SET", "s:a", "v"}, {"GETEX", "s:a", "EX", "20"}});
  const std::int64_t first = node("PEXPIRETIME", "s:a").integer();
  wait_until("time passes", [&] { return node("PTTL", "s:a").integer() < 19'900; });
  client("GETEX", "s:a", "EX", 20);
  const auto is_extended = [&] { return node("PEXPIRETIME", "s:a").integer() >= first + 100; };
  // On a slow machine the second GETEX is sent as it is.
  wait_until("it is refused", [&] { return node("ACL", "LOG").size() > 0 || is_extended(); });
  node.must("ACL", "SETUSER", "default", "+@all");
  wait_until("it is extended", is_extended);
}

TEST_CASE("touch_every: a TTL that is set between the look and the extension stays") {
  Cluster cluster({.primaries = 1});
  const Keyfan proxy(cluster, rule(chunked));
  Client client = proxy.client();
  const std::string value = GENERATE(as<std::string>{}, "plain", long_value);
  client("SET", "s:a", value, "EX", 100);

  io::Loop loop;
  const config::ClusterSettings settings{.seeds = {{"127.0.0.1", cluster.node(0).port()}}};
  cluster::Router router{loop, settings};
  parts::Recalls recalls;
  Engine engine{router, recalls, 1, [](std::string_view) {}};
  std::vector<std::int64_t> ttls;
  const auto steps = [&]() -> io::Task<> {
    for (const bool is_cut : {true, false}) {
      const parts::Seen seen = co_await engine.store().open("s:a");
      if (is_cut) client("EXPIRE", "s:a", 50);
      co_await io::attempt(cache::extend(engine, seen, loop.now() + 1000s));
      ttls.push_back(client("TTL", "s:a").integer());
    }
    co_return {};
  };
  io::Scope tasks;
  tasks.spawn(steps());
  wait_until("both are tried", [&] {
    loop.after(2ms, [&loop] { loop.stop(); });
    loop.run();
    return ttls.size() == 2;
  });
  CHECK(ttls[0] <= 50);
  CHECK(ttls[1] > 900);
}

}  // namespace
}  // namespace keyfan::test
