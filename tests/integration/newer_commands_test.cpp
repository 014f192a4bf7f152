// What came after Redis 7.0, beyond the replies that the differential test compares. On a server without TTLs
// on fields, each case checks what clients get instead.

#include <catch2/catch.hpp>
#include <cstdlib>

#include "forms/splitting/split_form.hpp"
#include "integration/simulation/world.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using simulation::the_key;

constexpr std::int64_t in_2100 = 4102444800000;
const std::string hashes = "{name: h, match: 'h:*', strategy: bucketed_hash, split_at: 3, buckets: 5}";

bool has_field_ttls(Redis& server) { return !server("COMMAND", "INFO", "httl")[0].is_nil(); }

void split(Cluster& cluster, Client& client, const std::string& key) {
  wait_until(key + " is split", [&] {
    client("HSETNX", key, "a", 1);
    const Reply entries = cluster.direct("XRANGE", key, "-", "+");
    return !entries.is_error() && entries[0][1][1].contains("stable") && entries[0][1][1].contains("/0-4/");
  });
}

TEST_CASE("newer commands: a new field inherits no TTL from a hash that its field TTLs have emptied") {
  Cluster cluster;
  const Keyfan proxy(cluster, "rules: [" + hashes + "]");
  Client client = proxy.client();
  client("HSET", "h:1", "a", 1, "b", 2, "c", 3, "d", 4);
  split(cluster, client, "h:1");
  REQUIRE(client("EXPIRE", "h:1", 1000) == 1);
  CHECK(client("HSET", "h:1", "a", "9007199254740992") == 0);
  CHECK(client("HINCRBY", "h:1", "a", 1) == 9007199254740993);
  CHECK(client("TTL", "h:1").integer() > 0);
  if (!has_field_ttls(cluster.node(0))) return;

  client("HPEXPIRE", "h:1", 50, "FIELDS", 4, "a", "b", "c", "d");
  wait_until("the fields have gone", [&] { return client("HLEN", "h:1") == 0; });
  CHECK(client("HSET", "h:1", "new", 1) == 1);
  CHECK(client("TTL", "h:1") == -1);
}

TEST_CASE("newer commands: field TTLs end a hash also for a proxy that has not seen its TTL") {
  Cluster cluster;
  const Keyfan proxy(cluster, "rules: [" + hashes + "]");
  const Keyfan other(cluster, "rules: [" + hashes + "]");
  Client client = proxy.client();
  Client writer = other.client();
  client("HSET", "h:1", "a", 1, "b", 2, "c", 3, "d", 4);
  split(cluster, client, "h:1");
  CHECK(writer("HSET", "h:1", "a", 2) == 0);
  if (!has_field_ttls(cluster.node(0))) return;

  client("HPEXPIRE", "h:1", 200, "FIELDS", 4, "a", "b", "c", "d");
  writer("HGET", "h:1", "a");
  client("EXPIRE", "h:1", 1000);
  wait_until("the fields have gone",
             [&] { return client("HMGET", "h:1", "a", "b", "c", "d") == array(nil, nil, nil, nil); });
  CHECK(writer("HSET", "h:1", "new", 1) == 1);
  CHECK(client("TTL", "h:1") == -1);
}

TEST_CASE("newer commands: field TTLs that change at any step of a move arrive") {
  Redis redis;
  config::Rule rule = config::default_rule(config::Strategy::bucketed_hash);
  rule.split_at = 0;
  rule.layout.buckets = 3;
  simulation::World world{redis, rule, 1};
  simulation::Actor& proxy = world.add("proxy");
  if (!has_field_ttls(redis)) {
    redis.must("HSET", the_key, "a", 1);
    REQUIRE(world.run(proxy.judge()));
    CHECK(proxy("HGET", the_key, "a").text == "1");
    CHECK_FALSE(redis.info("errorstats").contains("errorstat_ERR"));
    return;
  }

  const SplitForm& form = split_form(form_of(world.rule()).kind);
  const auto there_and_back = [&](simulation::Actor& mover) -> io::Task<> {
    co_await mover.judge();
    LiveRule fewer = world.rule();
    fewer.layout.buckets = 2;
    const parts::Seen seen = co_await mover.engine.store().open(the_key);
    co_await form.reshape(mover.engine, seen, fewer);
    co_await form.move_out(mover.engine, the_key, world.rule());
    co_return {};
  };
  int step = 0;
  for (bool reached = true; reached; step += 2) {
    CAPTURE(step);
    redis.must("DEL", the_key);
    redis.must("HSET", the_key, "kept", 1, "later", 1, "persisted", 1, "set", 1, "new", 1, "taken", 1);
    redis.must("HPEXPIREAT", the_key, in_2100, "FIELDS", 5, "kept", "later", "persisted", "set", "taken");
    simulation::Actor& mover = world.add_mover("mover");
    int sent = 0;
    mover.fate = [&](const Command&) {
      return sent++ == step ? simulation::Fate{simulation::Fate::Kind::stall_before, 200ms}
                            : simulation::Fate{};
    };
    mover.engine.spawn(there_and_back(mover));
    reached = world.run_until([&] { return sent > step; });
    CHECK(proxy("HPEXPIREAT", the_key, in_2100 + 1, "FIELDS", 2, "later", "new")[1].integer == 1);
    CHECK(proxy("HPERSIST", the_key, "FIELDS", 1, "persisted")[0].integer == 1);
    CHECK(proxy("HSET", the_key, "set", 1).type == resp::Value::Type::integer);
    CHECK(proxy("HGETDEL", the_key, "FIELDS", 1, "taken")[0].text == "1");
    world.drain();
    REQUIRE(redis("HPEXPIRETIME", the_key, "FIELDS", 6, "kept", "later", "persisted", "set", "new",
                  "taken") == array(in_2100, in_2100 + 1, -1, -1, in_2100 + 1, -2));
  }
  CHECK(step > 40);
}

TEST_CASE("newer commands: nothing that keyfan keeps outlives a field TTL") {
  Cluster cluster;
  const Keyfan proxy(cluster, "rules: [" + hashes + R"(,
    {name: both, match: 'both:*', strategy: bucketed_hash, split_at: 3, buckets: 5, cache: {ttl: 1h}},
    {name: cached, match: 'cached:*', cache: {ttl: 1h}},
    {name: copied, match: 'copied:*', strategy: replicated, copies: 3, max_stale: 60s},
    {name: attrs, match: 'user:*-*', strategy: grouped_strings, cache: {ttl: 1h}}])");
  Client client = proxy.client(3);
  const std::vector<std::string> keys{"h:1", "both:1", "cached:1", "copied:1", "user:1"};
  for (const std::string& key : keys) client("HSET", key, "a", 1, "b", 2, "c", 3, "d", 4);
  split(cluster, client, "h:1");
  split(cluster, client, "both:1");
  if (!has_field_ttls(cluster.node(0))) {
    CHECK(client("HEXPIRE", "h:1", 1, "FIELDS", 1, "a").is_error("ERR unknown command 'HEXPIRE'"));
    return;
  }

  // So no node tells of the expiry.
  cluster.on_primaries("DEBUG", "SET-ACTIVE-EXPIRE", 0);
  for (const std::string& key : keys) {
    REQUIRE(client("HPEXPIRE", key, 1500, "FIELDS", 1, "a") == array(1));
    for (int read = 0; read < 10; ++read) {
      client.pipeline({{"HGET", key, "a"}, {"HVALS", key}, {"GET", "user:1-a"}});
    }
  }
  const auto deadline = std::chrono::system_clock::now() + 1502ms;
  wait_until("the fields expire", [&] { return std::chrono::system_clock::now() > deadline; });
  for (const std::string& key : keys) {
    CAPTURE(key);
    CHECK(client("HGET", key, "a") == nil);
    CHECK(client("HVALS", key).sorted_strings() == Command{"2", "3", "4"});
  }
  CHECK(client("GET", "user:1-a") == nil);

  // Expired fields that still count are not picked.
  Command expiring;
  for (int field = 0; field < 200; ++field) {
    expiring.push_back("f" + std::to_string(field));
    client("HSET", "h:1", expiring.back(), 1);
  }
  client("HPEXPIRE", "h:1", 50, "FIELDS", expiring.size(), expiring);
  wait_until("they expire", [&] { return client("HEXISTS", "h:1", "f0") == 0; });
  wait_until("the others do", [&] { return client("HKEYS", "h:1").size() == 3; });
  CHECK(client("HRANDFIELD", "h:1", 10).sorted_strings() == Command{"b", "c", "d"});
  CHECK(client("HRANDFIELD", "h:1", -10).size() == 10);

  // A split hash ends with its last field, TTL and all.
  cluster.on_primaries("DEBUG", "SET-ACTIVE-EXPIRE", 1);
  REQUIRE(client("EXPIRE", "h:1", 10000) == 1);
  REQUIRE(client("HPEXPIRE", "h:1", 1, "FIELDS", 3, "b", "c", "d") == array(1, 1, 1));
  wait_until("the nodes remove the fields", [&] { return client("HLEN", "h:1") == 0; });
  CHECK(client("EXISTS", "h:1") == 0);
  CHECK(client("HSET", "h:1", "a", 1) == 1);
  CHECK(client("TTL", "h:1") == -1);

  for (const Command& words : {Command{"MSETNX", "h:2", "v"}, Command{"COPY", "h:1", "h:3"}}) {
    const std::string& key = words[0] == "COPY" ? words[2] : words[1];
    client("HSET", key, "a", 1, "b", 2, "c", 3, "d", 4);
    split(cluster, client, key);
    client("HPEXPIRE", key, 1, "FIELDS", 4, "a", "b", "c", "d");
    wait_until("the nodes remove the fields", [&] { return client("HLEN", key) == 0; });
    CHECK(client(words) == 1);
  }
}

TEST_CASE("newer commands: a grouped key has its field's TTL") {
  Cluster cluster;
  const Keyfan proxy(cluster,
                     "rules: [{name: attrs, match: '*:*-*', strategy: grouped_strings}, " + hashes + "]");
  Client client = proxy.client();
  for (const char* key : {"u:1", "h:1"}) client("HSET", key, "a", 1, "b", 2, "c", 3, "d", 4, "e", 5);
  split(cluster, client, "h:1");
  for (const char* key : {"u:1", "h:1"}) REQUIRE(client("PEXPIREAT", key, in_2100 + 5) == 1);
  CHECK(client("PEXPIRETIME", "u:1-a") == in_2100 + 5);
  CHECK(client("PEXPIRETIME", "h:1-a") == in_2100 + 5);
  if (!has_field_ttls(cluster.node(0))) return;

  for (const std::string key : {"u:1", "h:1"}) {
    client("HPEXPIREAT", key, in_2100, "FIELDS", 4, "a", "b", "c", "d");
    client("HPEXPIREAT", key, in_2100 + 9, "FIELDS", 1, "e");
    CHECK(client("PEXPIRETIME", key + "-a") == in_2100);
    CHECK(client("PEXPIRETIME", key + "-e") == in_2100 + 5);
  }
  CHECK(client("APPEND", "u:1-a", 0) == 2);
  CHECK(client("DECRBY", "u:1-a", 3) == 7);
  CHECK(client("PERSIST", "u:1-b") == 1);
  CHECK(client("SET", "u:1-c", 3, "IFEQ", 3) == "OK");
  CHECK(client("HPEXPIRETIME", "u:1", "FIELDS", 3, "a", "b", "c") == array(in_2100, -1, -1));
  CHECK(client("COPY", "u:1-d", "u:1-twin") == 1);
  CHECK(client("PEXPIRETIME", "u:1-twin") == in_2100);
  CHECK(client("RENAME", "u:1-d", "plain") == "OK");
  CHECK(client("PEXPIRETIME", "plain") == in_2100);

  proxy.write_config("");
  const Outcome migrated = proxy.run("migrate", {"--prune"});
  REQUIRE(migrated.status == 0);
  CHECK(cluster.direct("PEXPIRETIME", "u:1-a") == in_2100);
  CHECK(cluster.direct("PEXPIRETIME", "h:1-a") == in_2100);
  CHECK(cluster.direct("HPEXPIRETIME", "h:1", "FIELDS", 2, "a", "e") == array(in_2100, in_2100 + 9));
}

TEST_CASE("newer commands: a hash ends with its last field, although Redis has not reclaimed that yet") {
  Cluster cluster({.options = {"--enable-debug-command", "yes"}});
  Redis& node = cluster.node(0);
  // Valkey keeps such a hash, also without keyfan.
  if (node("COMMAND", "INFO", "httl")[0].is_nil() || node.info().contains("valkey_version")) return;
  cluster.on_primaries("DEBUG", "SET-ACTIVE-EXPIRE", 0);
  const Keyfan proxy(cluster, "rules: [" + hashes + "]");
  Client client = proxy.client();
  const Command fields{"a", "b", "c", "d", "e", "f", "g", "h"};
  wait_until("the hash is split", [&] {
    for (const std::string& field : fields) client("HSET", "h:1", field, 1);
    return proxy.log().find("moved") != std::string::npos;
  });
  client("EXPIRE", "h:1", 1000);
  client("HPEXPIRE", "h:1", 50, "FIELDS", fields.size(), fields);
  wait_until("the fields have expired", [&] { return client("HPTTL", "h:1", "FIELDS", 1, "h")[0] == -2; });
  CHECK(client("HSET", "h:1", "a", 2) == 1);
  CHECK(client("TTL", "h:1") == -1);
}

TEST_CASE("newer commands: what only a whole key can do gets Redis's own reply") {
  Cluster cluster;
  const Keyfan proxy(cluster, "rules: [{name: s, match: 's:*', strategy: chunked_string}, " + hashes + "]");
  Client client = proxy.client();
  const std::vector<Command> commands{
      {"SET", "s:1", "v", "IFEQ", "w"},
      {"DELEX", "s:1"},
      {"DELIFEQ", "s:1", "v"},
      {"DIGEST", "s:1"},
      {"INCREX", "s:1"},
      {"MSETEX", "1", "s:1", "v", "EX", "100"},
      {"XDELEX", "s:1", "IDS", "1", "0-1"},
      {"HSETEX", "h:1", "FNX", "FIELDS", "2", "a", "1", "b", "2"},
      {"HSETEX", "h:1", "FIELDS", "2", "a", "1", "b", "2", "fxx"},
      {"HSETEX", "h:1", "NX", "FIELDS", "1", "a", "1"},
  };
  Redis reference;
  for (const Command& words : commands) CHECK(client(words) == reference(words));
  CHECK(client("EXISTS", "s:1", "h:1") == reference("EXISTS", "s:1", "h:1"));
  // It would list keyfan's own names.
  CHECK(client("CLUSTERSCAN", 0).is_error("ERR"));
}

TEST_CASE("newer commands: a proxy follows its cluster's upgrade") {
  const char* named = std::getenv("REDIS_SERVER");
  const std::string newer = named != nullptr ? named : "redis-server";
  const bool is_upgrade = [] {
    Redis server;
    return has_field_ttls(server);
  }();
  unsetenv("REDIS_SERVER");
  Cluster cluster;
  setenv("REDIS_SERVER", newer.c_str(), 1);
  const Keyfan proxy(cluster, "rules: [" + hashes + "]");
  Client client = proxy.client();
  client("HSET", "h:old", "a", 1, "b", 2, "c", 3, "d", 4);
  split(cluster, client, "h:old");

  cluster.node(0).must("SAVE");
  cluster.node(0).restart();
  cluster.wait_until_settled();
  // Halfway, its buckets lie on both versions.
  wait_until("the proxy serves again", [&] { return client("HLEN", "h:old") == 4; });
  for (const char* copy : {"h:a", "h:b", "h:c"}) CHECK(client("COPY", "h:old", copy) == 1);

  for (std::size_t i = 1; i < cluster.size(); ++i) {
    cluster.node(i).must("SAVE");
    cluster.node(i).restart();
  }
  cluster.wait_until_settled();
  wait_until("the proxy serves again", [&] { return client("HLEN", "h:old") == 4; });
  if (!is_upgrade) return;

  // As another proxy could, which has heard of the upgrade first.
  cluster.direct("HSET", "h:new", "a", 1, "b", 2, "c", 3, "d", 4);
  REQUIRE(cluster.direct("HPEXPIREAT", "h:new", in_2100, "FIELDS", 1, "b") == array(1));
  split(cluster, client, "h:new");
  wait_until("the proxy knows the new commands",
             [&] { return client("HEXPIRE", "h:old", 10000, "FIELDS", 1, "a") == array(1); });
  CHECK(client("HPEXPIRETIME", "h:new", "FIELDS", 2, "a", "b") == array(-1, in_2100));
}

}  // namespace
}  // namespace keyfan::test
