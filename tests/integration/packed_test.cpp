#include <catch2/catch.hpp>

#include "strategies/packed/place.hpp"
#include "support/keyfan.hpp"
#include "support/paths.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;
using Names = std::vector<std::string>;

const std::string users = "{name: users, match: 'user.*', strategy: packed_strings, expected_keys: 1000000}";
const std::string carts = "{name: carts, match: 'cart:*', strategy: bucketed_hash, split_at: 3}";

bool is_packed(Cluster& cluster, Client& client, const std::string& key) {
  return cluster.direct("EXISTS", key) == 0 && client("EXISTS", key) == 1;
}

TEST_CASE("packed: the stored format is pinned") {
  parts::LiveRule rule;
  rule.number = 7;
  rule.match = {"user.*", "user\\.x*", "users*"};
  rule.layout.expected_keys = 200'000'000;
  const auto place = strategies::packed::place_of(rule, "user.123456789");
  REQUIRE(place.has_value());
  CHECK(place->field == ".123456789");
  CHECK(place->bucket == "PINNED");
  CHECK(strategies::packed::place_of(rule, "user" + std::string(64, 'n')).has_value());
  CHECK_FALSE(strategies::packed::place_of(rule, "user" + std::string(65, 'n')).has_value());
}

TEST_CASE("packed: keys change their form unseen") {
  Cluster cluster;
  const Keyfan proxy(cluster, "rules: [" + users + ", " + carts + "]");
  Client client = proxy.client();

  INFO("only what fits a listpack and has no TTL is packed");
  CHECK(client("SET", "user.1", std::string(64, 'v')) == "OK");
  CHECK(is_packed(cluster, client, "user.1"));
  CHECK(client("APPEND", "user.1", "v") == 65);
  CHECK(cluster.direct("STRLEN", "user.1") == 65);
  CHECK(cluster.keys("keyfan:*:pack:*").empty());
  CHECK(client("SET", "user.1", "9007199254740992", "EX", 1000) == "OK");
  CHECK(cluster.direct("TTL", "user.1").integer() > 0);
  CHECK(client("PERSIST", "user.1") == 1);
  CHECK(client("INCR", "user.1") == 9007199254740993);
  CHECK(is_packed(cluster, client, "user.1"));
  CHECK(client("MEMORY", "USAGE", "user.1").integer() > 0);
  CHECK(client("OBJECT", "ENCODING", "user.1") == "int");
  CHECK_THAT(proxy.run("explain", {"GET", "user.1"}).out, Contains("a packed string") && Contains(":pack:0"));
  cluster.direct("SET", "user.2", "older");
  CHECK(client("GET", "user.2") == "older");
  CHECK(client("PEXPIREAT", "user.2", 9007199254740993) == 1);
  CHECK(client("PEXPIRETIME", "user.2") == 9007199254740993);

  CHECK(client("RPUSH", "user.3", "x") == 1);
  CHECK(client.scan({"SCAN"}, {"MATCH", "user.[1]"}) == Names{"user.1"});
  CHECK(client.scan({"SCAN"}, {"TYPE", "list"}) == Names{"user.3"});
  CHECK(client.scan({"SCAN"}, {"TYPE", "string"}).size() == 2);
  CHECK(client("KEYS", "*").sorted_strings() == Names{"user.1", "user.2", "user.3"});
  CHECK(client("KEYS", "keyfan:*").size() == 0);
  CHECK(client("DBSIZE") == 3);
  CHECK(client("DEL", "user.2", "user.3") == 2);
  CHECK(client("RANDOMKEY") == "user.1");

  CHECK(client("MSET", "user.{t}a", "a", "user.{t}b", "b") == "OK");
  CHECK(client("MSETNX", "{t}c", "c", "user.{t}b", "b") == 0);
  CHECK(client("BITOP", "OR", "cart:{t}", "user.{t}a", "user.{t}b") == 1);
  CHECK(client("MGET", "cart:{t}", "user.{t}a") == array("c", "a"));
  CHECK(client("SUNION", "{t}s", "user.{t}a").is_error("WRONGTYPE"));
  CHECK(client("BLPOP", "user.{t}a", 0).is_error("WRONGTYPE"));
  Client mover = proxy.client();
  mover.send("BLMOVE", "{t}list", "user.{t}a", "LEFT", "LEFT", 0);
  wait_until("it blocks", [&] { return client("INFO", "clients").contains("blocked_clients:1"); });
  CHECK(client("RPUSH", "{t}list", "x") == 1);
  CHECK(mover.read().is_error("WRONGTYPE"));

  for (const Command& refused : {command("EVAL", "return 1", 1, "user.1"), command("WATCH", "user.1"),
                                 command("DUMP", "user.1"), command("LCS", "user.{t}a", "cart:{t}")}) {
    CHECK_THAT(client(refused).text, Contains("ERR keyfan refuses") && Contains("users"));
  }
  CHECK(client.pipeline({{"MULTI"}, {"GET", "user.1"}, {"EXEC"}}).back().is_error());
  CHECK(client.pipeline({{"WATCH", "w"}, {"GET", "user.{t}a"}, {"UNWATCH"}})[1] == "a");

  cluster.on_primaries("CONFIG", "SET", "notify-keyspace-events", "KAnm");
  Client listener = proxy.client();
  listener("SUBSCRIBE", "__keyspace@0__:user.1");
  client.pipeline({{"GETRANGE", "user.1", "0", "1"},
                   {"INCR", "user.1"},
                   {"EXPIRE", "user.1", "1000"},
                   {"SET", "user.1", "v"},
                   {"APPEND", "user.1", "w"}});
  for (const char* event : {"incrby", "expire", "append"}) CHECK(listener.read()[2] == event);

  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  CHECK(client("SET", "user.1", "x").is_error("OOM"));
  CHECK(client("APPEND", "user.1", "x").is_error("OOM"));
  CHECK(client("GET", "user.1") == "vw");
  CHECK(client("GETRANGE", "user.1", 1, 1) == "w");
  CHECK(client("MGET", "user.{t}a", "user.{t}b") == array("a", "b"));
  CHECK(client("GETDEL", "user.{t}a") == "a");
  CHECK(client("DEL", "user.1", "user.{t}a", "user.{t}b") == 2);
  CHECK(cluster.keys("keyfan:*:pack:*").empty());
}

TEST_CASE("packed: a bucket is small, keeps order while it migrates, and is reported once it is too full") {
  Cluster cluster;
  const Keyfan proxy(cluster, "rules: [" + users + "]");
  Client client = proxy.client();

  // One slot's share of a million keys.
  constexpr std::int64_t share = 61;
  const cluster::Slot slot = cluster::slot_of("user.123456789");
  std::int64_t count = 0;
  for (int number = 123456789; count < share; ++number) {
    const std::string key = "user." + std::to_string(number);
    if (cluster::slot_of(key) == slot) count += client("SET", key, "abcdefgh") == "OK" ? 1 : share;
  }
  const Names buckets = cluster.keys("keyfan:*:pack:*");
  REQUIRE(buckets.size() == 1);
  CHECK(cluster.direct("HLEN", buckets[0]) == share);
  CHECK(client("MEMORY", "USAGE", "user.123456789").integer() < 25);

  SlotMove move =
      cluster.begin_move(cluster.slot_of(buckets[0]), cluster.other_than(cluster.owner(buckets[0])));
  move.move_all_keys();
  const std::int64_t errors = cluster.stat("total_error_replies");
  client.send_bytes(encode({"APPEND", "user.123456789", "1"}) + encode({"APPEND", "user.123456789", "2"}) +
                    encode({"GET", "user.123456789"}));
  wait_until("they are turned back", [&] { return cluster.stat("total_error_replies") > errors + 30; });
  move.finish();
  CHECK(client.read() == 9);
  CHECK(client.read() == 10);
  CHECK(client.read() == "abcdefgh12");

  cluster.on_primaries("CONFIG", "SET", "hash-max-listpack-entries", 8);
  CHECK_THAT(proxy.log(), !Contains("listpack"));
  wait_until("it warns", [&] {
    client("SET", "user.{crowd}" + std::to_string(++count), "v");
    return proxy.log().find("outgrown Redis's listpack limit") != std::string::npos;
  });
}

TEST_CASE("packed: migrate moves keys in, under traffic and after kill -9") {
  constexpr int keys = 1000;
  Cluster cluster;
  const Keyfan proxy(cluster, "");
  Client client = proxy.client();
  CHECK(proxy.run("migrate").status == 0);
  std::vector<Command> sets{{"SET", "user.brief", "v", "EX", "1000"},
                            {"SADD", "user.set", "m"},
                            {"HSET", "cart:big", "a", "1", "b", "2", "c", "3", "d", "4"},
                            {"HSET", "cart:small", "a", "1"}};
  for (int i = 0; i < keys; ++i) sets.push_back(command("SET", "user." + std::to_string(i), 0));
  client.pipeline(sets);

  proxy.write_config("rules: [" + users + ", " + carts + "]");
  Process migrate({keyfan_binary(), "migrate", "--config", proxy.config_path()});
  wait_until("the proxy knows the rule", [&] { return client("DUMP", "user.0").is_error(); });
  std::int64_t counted = 0;
  wait_until("some keys have moved", [&] {
    REQUIRE(client("INCR", "user.0") == ++counted);
    const bool was_packed = is_packed(cluster, client, "user.0");
    REQUIRE((!was_packed || cluster.direct("GET", "keyfan:record").contains("state=active")));
    return cluster.keys("keyfan:*:pack:*").size() > 1;
  });
  migrate.kill();

  const Outcome again = proxy.run("migrate");
  CHECK(again.status == 0);
  CHECK_THAT(again.out, Contains("packed, 2 left plain") && Contains("\"carts\": 1 split, 1 left plain"));
  CHECK(cluster.keys("user.*") == Names{"user.brief", "user.set"});
  CHECK(client("GET", "user.0") == std::to_string(counted));
  CHECK(client("GET", "user.999") == "0");
  CHECK(client("DBSIZE") == keys + 4);

  proxy.write_config("rules: [{name: users, match: 'user.*', strategy: packed_strings, expected_keys: 5}]");
  const Outcome reshaped = proxy.run("migrate");
  CHECK(reshaped.status == 1);
  CHECK_THAT(reshaped.err, Contains("cannot reshape") && Contains("\"users\""));
  proxy.write_config("rules: [{name: users, match: 'user.*', strategy: packed_strings}]");
  CHECK_THAT(proxy.run("check").err, Contains("has no `expected_keys`"));
}

}  // namespace
}  // namespace keyfan::test
