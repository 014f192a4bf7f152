#include <catch2/catch.hpp>

#include "forms/packed/place.hpp"
#include "support/keyfan.hpp"
#include "support/paths.hpp"

namespace keyfan::test {
namespace {

using namespace std::string_literals;
using Catch::Contains;
using Names = std::vector<std::string>;

const std::string users = "{name: users, match: 'user.*', strategy: packed_strings, expected_keys: 1000000}";
const std::string carts = "{name: carts, match: 'cart:*', strategy: bucketed_hash, split_at: 3}";

bool is_packed(Cluster& cluster, Client& client, const std::string& key) {
  return cluster.direct("EXISTS", key) == 0 && client("EXISTS", key) == 1;
}

TEST_CASE("packed: the stored format is pinned") {
  struct Vector {
    Names match;
    std::uint64_t expected_keys;
    std::string key;
    std::string field;
    std::string bucket;
  };
  // Worked out apart from keyfan, with libxxhash and Python's CRC-16.
  const std::vector<Vector> vectors{
      {{"user.*"}, 200'000'000, "user.123456789", "123456789", "keyfan:7:{8380}:pack:43"},
      {{"user.*"}, 1'638'400, "user.123456789", "123456789", "keyfan:7:{8380}:pack:0"},
      {{"user.*"}, 1'638'401, "user.123456789", "123456789", "keyfan:7:{8380}:pack:1"},
      {{"user.*"}, 4'000'000'000, "user.{a}b", "{a}b", "keyfan:7:{20200}:pack:1860"},
      {{"user.*"}, 200'000'000, "user.", "", "keyfan:7:{10599}:pack:7"},
      {{"user.*", "user\\.x*", "users*"},
       200'000'000,
       "user.123456789",
       ".123456789",
       "keyfan:7:{8380}:pack:13"},
      {{"a\\*?*"}, 200'000'000, "a*\xff\0"s, "\xff\0"s, "keyfan:7:{21158}:pack:114"},
      {{"a:*", "b:*"}, 200'000'000, "b:1", "b:1", "keyfan:7:{12692}:pack:38"},
  };
  LiveRule rule;
  rule.number = 7;
  for (const Vector& vector : vectors) {
    rule.match = vector.match;
    rule.layout.expected_keys = vector.expected_keys;
    const auto place = packed::place_of(rule, vector.key).value_or(packed::Place{});
    CHECK(place.field == vector.field);
    CHECK(place.bucket == vector.bucket);
    CHECK(packed::prefix_of(rule) + vector.field == vector.key);
    CHECK(packed::rule_of_bucket(vector.bucket) == 7U);
  }
  rule.match = {"user*"};
  CHECK(packed::place_of(rule, "user" + std::string(64, 'n')).has_value());
  CHECK_FALSE(packed::place_of(rule, "user" + std::string(65, 'n')).has_value());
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
  // Valkey keeps a number that a script has set as text.
  const Reply encoding = client("OBJECT", "ENCODING", "user.1");
  CHECK((encoding == "int" || encoding == "embstr"));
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

  CHECK(client("LCS", "user.{t}a", "user.{t}a") == "a");
  CHECK(client.pipeline({{"MULTI"}, {"GET", "user.{t}a"}, {"EXEC"}}).back() == array("a"));
  CHECK(client.pipeline({{"WATCH", "w"}, {"GET", "user.{t}a"}, {"UNWATCH"}})[1] == "a");

  cluster.on_primaries("CONFIG", "SET", "notify-keyspace-events", "KAnm");
  Client listener = proxy.client();
  listener("SUBSCRIBE", "__keyspace@0__:user.1");
  client.pipeline({{"GETRANGE", "user.1", "0", "1"},
                   {"INCR", "user.1"},
                   {"EXPIRE", "user.1", "1000"},
                   {"SET", "user.1", "v"},
                   {"APPEND", "user.1", "w"}});
  for (const char* event : {"incrby", "expire", "set", "append"}) CHECK(listener.read()[2] == event);

  CHECK(client("RPUSH", "user.list", "a", "b") == 2);
  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  CHECK(client("SET", "user.1", "x").is_error("OOM"));
  CHECK(client("APPEND", "user.1", "x").is_error("OOM"));
  CHECK(client("GET", "user.1") == "vw");
  CHECK(client("GETRANGE", "user.1", 1, 1) == "w");
  CHECK(client("MGET", "user.{t}a", "user.{t}b") == array("a", "b"));
  CHECK(client("SET", "user.new", "x").is_error("OOM"));
  CHECK(client("MSET", "user.{t}a", "x", "user.{t}new", "x").is_error("OOM"));
  CHECK(client("EXISTS", "user.new", "user.{t}new") == 0);
  CHECK(client("LRANGE", "user.list", 0, -1) == array("a", "b"));
  CHECK(client("LPOP", "user.list", 2) == array("a", "b"));
  CHECK(client("LPOP", "user.{t}a").is_error("WRONGTYPE"));
  CHECK(client("RENAME", "user.{t}a", "user.{t}c") == "OK");
  CHECK(client("GETDEL", "user.{t}c") == "a");
  CHECK(client("DEL", "user.1", "user.{t}a", "user.{t}b") == 2);
  CHECK(cluster.keys("keyfan:*:pack:*").empty());
}

TEST_CASE("packed: a result from other slots replaces a packed value in one step") {
  Cluster cluster;
  const Keyfan proxy(cluster, "rules: [" + users +
                                  ", {name: tags, match: 'tags:*', strategy: bucketed_set}, " +
                                  "{name: attrs, match: 'attr.*-*', strategy: grouped_strings}]");
  Client client = proxy.client();
  client.pipeline({{"SADD", "tags:1", "a", "b"}, {"SET", "user.1", "old"}, {"SET", "text", "t"}});

  CHECK(client("SUNION", "tags:1", "user.1").is_error("WRONGTYPE"));
  CHECK(client("SMOVE", "tags:1", "user.1", "a").is_error("WRONGTYPE"));
  CHECK(client("SUNIONSTORE", "user.1", "tags:1", "text").is_error("WRONGTYPE"));
  CHECK(is_packed(cluster, client, "user.1"));
  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  CHECK(client("SUNIONSTORE", "user.1", "tags:1").is_error("OOM"));
  CHECK(client("GET", "user.1") == "old");
  cluster.on_primaries("CONFIG", "SET", "maxmemory", 0);

  CHECK(client("SUNIONSTORE", "user.1", "tags:1") == 2);
  CHECK(client("SMEMBERS", "user.1").sorted_strings() == Names{"a", "b"});
  CHECK(cluster.keys("keyfan:*:pack:*").empty());

  INFO("a long result leaves no field behind it");
  for (const std::string source : {"text", "attr.a-text"}) {
    CAPTURE(source);
    CHECK(client("SET", "user.1", "old") == "OK");
    CHECK(client("SETRANGE", source, 9'000'000, "t") == 9'000'001);
    CHECK(client("BITOP", "OR", "user.1", source) == 9'000'001);
    CHECK(cluster.keys("keyfan:*:pack:*").empty());
    CHECK(client("STRLEN", "user.1") == 9'000'001);
  }
}

TEST_CASE("packed: any name is listed, and the commonest reads write nothing") {
  Cluster cluster;
  const Keyfan proxy(cluster,
                     "rules: [{name: all, match: ['*', 'x*'], strategy: packed_strings, expected_keys: 1}]");
  Client client = proxy.client();
  const Names names{"", "\0\r\n"s, "007", "7", std::string(64, 'n'), std::string(65, 'n'), "{t}a", "{t}b"};
  for (const std::string& name : names) CHECK(client("SET", name, name) == "OK");
  CHECK(client("KEYS", "*").sorted_strings() == names);
  CHECK(client.scan({"SCAN"}, {"MATCH", "*7", "TYPE", "string"}).size() == 2);
  CHECK(client("DBSIZE") == 8);

  cluster.on_primaries("CONFIG", "SET", "min-replicas-to-write", 1);
  for (const std::string& name : names) CHECK(client("GET", name) == name);
  CHECK(client("MGET", "{t}b", "{t}a", "{t}b") == array("{t}b", "{t}a", "{t}b"));
  CHECK(client("SET", "7", "x").is_error("NOREPLICAS"));
  cluster.on_primaries("CONFIG", "SET", "min-replicas-to-write", 0);

  const std::string dump = client("DUMP", "007").text;
  CHECK(client("RESTORE", "7", 0, dump).is_error("BUSYKEY"));
  CHECK(client("RESTORE", "7", 0, dump, "REPLACE") == "OK");
  CHECK(client("GET", "7") == "007");
  CHECK(is_packed(cluster, client, "7"));
}

TEST_CASE("packed: a proxy for which the rule is not active reads both forms and writes plain") {
  Cluster cluster;
  const Keyfan packer(cluster, "rules: [" + users + "]");
  const Keyfan exempting(cluster, "rules: [{name: exempt, match: 'user.1*'}]");
  Client one = packer.client();
  Client other = exempting.client();
  for (std::int64_t count = 0; count < 4;) {
    CHECK(one("INCR", "user.1") == ++count);
    CHECK(other("GET", "user.1") == std::to_string(count));
    CHECK(is_packed(cluster, other, "user.1"));
    CHECK(other("INCR", "user.1") == ++count);
    CHECK(cluster.direct("GET", "user.1") == std::to_string(count));
    CHECK(cluster.keys("keyfan:*:pack:*").empty());
  }
}

TEST_CASE("packed: eviction takes whole keys, and under volatile-lru only those with a TTL") {
  const std::string policy = GENERATE(as<std::string>{}, "volatile-lru", "allkeys-lru");
  Cluster cluster({.primaries = 1, .options = {"--maxmemory-policy", policy}});
  const Keyfan proxy(cluster, "rules: [" + users + "]");
  Client client = proxy.client();
  std::vector<Command> sets;
  std::vector<Command> gets;
  for (int i = 0; i < 200; ++i) {
    sets.push_back(command("SET", "user." + std::to_string(i), i));
    gets.push_back(command("GET", "user." + std::to_string(i)));
  }
  client.pipeline(sets);
  cluster.on_primaries("CONFIG", "SET", "maxmemory", cluster.stat("used_memory") + 1'000'000);
  for (int i = 0; i < 300; ++i)
    REQUIRE(client("SET", "user.big" + std::to_string(i), std::string(20'000, 'v'), "EX", 1000) == "OK");
  CHECK(cluster.stat("evicted_keys") > 0);

  const auto values = client.pipeline(gets);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (policy == "volatile-lru" || !values[i].is_nil()) CHECK(values[i] == std::to_string(i));
  }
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
    client("MSET", "user.{crowd}" + std::to_string(++count), "v", "{crowd}", "v");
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
  wait_until("the proxy knows the rule", [&] { return client("KEYFAN", "RULES").size() > 0; });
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
  CHECK(reshaped.status == 0);
  CHECK_THAT(reshaped.out, Contains("1000 made plain, 1000 packed"));
  CHECK(client("GET", "user.0") == std::to_string(counted));
  proxy.write_config("rules: [{name: users, match: 'user.*', strategy: packed_strings}]");
  CHECK_THAT(proxy.run("check").err, Contains("has no `expected_keys`"));
}

TEST_CASE("packed: MSETEX is no SETEX, on a server with field TTLs") {
  const Cluster cluster({.primaries = 1});
  const Redis standalone;
  const Keyfan proxy(cluster,
                     "rules: [{name: all, match: '*', strategy: packed_strings, expected_keys: 10}]");
  const std::vector<Command> commands{{"SET", "5", "old"}, {"MSETEX", "1", "5", "new", "NX"}, {"GET", "5"}};
  CHECK(proxy.client().pipeline(commands) == standalone.client().pipeline(commands));
}

}  // namespace
}  // namespace keyfan::test
