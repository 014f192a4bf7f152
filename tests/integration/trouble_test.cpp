// One replica or node in trouble loses nothing old, and fails no command that it would not fail without
// keyfan.

#include <catch2/catch.hpp>

#include "support/collections.hpp"
#include "support/keyfan.hpp"
#include "support/stored_parts.hpp"

namespace keyfan::test {
namespace {

const std::string rules = R"(
rules:
  - {name: hash, match: "hash:*", strategy: bucketed_hash, split_at: 100, buckets: 8}
  - {name: set, match: "set:*", strategy: bucketed_set, split_at: 100, buckets: 8}
  - {name: zset, match: "zset:*", strategy: bucketed_zset, split_at: 100, buckets: 8}
  - {name: list, match: "list:*", strategy: segmented_list, split_at: 100, segment: 10}
  - {name: string, match: "string:*", strategy: chunked_string, part_size: 1KiB}
  - {name: hot, match: "hot:*", strategy: replicated, copies: 8, max_stale: 300ms}
  - {name: attrs, match: "user.*-*", strategy: grouped_strings}
)";
const std::string long_text(20'000, 'x');

struct Trouble {
  explicit Trouble(std::size_t replicas = 1)
      : cluster({.replicas_each = replicas, .options = {"--cluster-require-full-coverage", "no"}}) {}

  std::string key(const std::string& type) { return cluster.key_on(cluster.node(0), type + ":"); }
  void wait_until_spread(const std::string& name) {
    wait_until(name + " is split", [&] {
      client("PERSIST", name);
      const Reply entries = cluster.direct("XRANGE", name, "-", "+");
      if (entries.is_error() || !entries[0][1][1].contains(" stable ")) return false;
      return entries[0][1][1].contains("/0-") || stored_parts(cluster, "list").size() > 20;
    });
  }
  void replicate() {
    for (Redis* primary : cluster.primaries()) {
      primary->must("SET", cluster.key_on(*primary), "marker");
      REQUIRE((*primary)("WAIT", 1, 30'000) == 1);
    }
  }
  /// The replica stops, and its primary sees that its link is down.
  Redis& disconnect_replica_of(Redis& primary) {
    Redis& replica = cluster.replica_of(primary);
    replicate();
    replica.freeze();
    REQUIRE(primary("CLIENT", "KILL", "TYPE", "replica") == 1);
    return replica;
  }
  void fail_over(Redis& primary, Redis& replica) {
    const std::string probe = cluster.key_on(primary);
    primary.kill();
    replica.thaw();
    replica.must("CLUSTER", "FAILOVER", "TAKEOVER");
    wait_until("the proxy has found the new primary", [&] { return client("GET", probe) == "marker"; });
  }

  Cluster cluster;
  Keyfan proxy{cluster, rules};
  Client client = proxy.client();
};

TEST_CASE_METHOD(Trouble, "trouble: a follower outside the cluster does not pass for a missing replica") {
  Redis& primary = cluster.node(1);
  disconnect_replica_of(primary).kill();
  const Redis backup({"--replicaof", "127.0.0.1", std::to_string(primary.port())});
  wait_until("the follower is online",
             [&] { return primary("INFO", "replication").contains("state=online"); });
  CHECK(client("SET", key("string"), long_text) == "OK");
  CHECK(cluster.direct("TYPE", key("string")) == "string");
}

TEST_CASE_METHOD(Trouble, "trouble: a replica that tells its primary another address still counts") {
  Redis& primary = cluster.node(1);
  cluster.replica_of(primary).must("CONFIG", "SET", "replica-announce-port", 1);
  primary.must("CLIENT", "KILL", "TYPE", "replica");
  wait_until("it is back", [&] { return primary("INFO", "replication").contains("port=1,state=online"); });
  wait_until("a value is split", [&] {
    client("SET", key("string"), long_text);
    return cluster.direct("TYPE", key("string")) == "stream";
  });
  CHECK(client("GET", key("string")) == long_text);
}

TEST_CASE_METHOD(Trouble, "trouble: a RENAME needs no replica of its source or its destination") {
  const CollectionType& hashes = collection_types()[0];
  const std::string source = key("hash");
  const std::string far = cluster.key_on(cluster.node(1), "hash:");
  const std::string destination = GENERATE(0, 1) == 0 ? "hash:{" + source + "}" : far;
  client(hashes.adding(source, 0, 400));
  wait_until_spread(source);
  client("SET", key("plain"), "v");
  disconnect_replica_of(cluster.node(GENERATE(0, 1))).kill();
  CHECK(client("RENAME", key("plain"), cluster.key_on(cluster.node(1), "plain:")) == "OK");
  CHECK(client("RENAME", source, destination) == "OK");
  CHECK(hashes.are_numbered(client(hashes.reading(destination)).strings(), 400));
  CHECK(client("HSET", source, "f", 1) == 1);
  CHECK(client("HLEN", source) == 1);
}

TEST_CASE("trouble: a filter that is made or grows while a primary is dead stays on its own node") {
  Cluster cluster({.options = {"--cluster-require-full-coverage", "no"}});
  const Keyfan proxy(cluster, "rules: [{name: f, match: 'f:*', strategy: sharded_bloom, part_size: 4KiB}]");
  Client client = proxy.client();
  Redis& home = cluster.owner("keyfan:record");
  const std::string key = cluster.key_on(home, "f:");
  cluster.other_than(home).kill();
  if (GENERATE(true, false)) CHECK(client("BF.RESERVE", key, "0.001", 100'000) == "OK");
  for (int batch = 0; batch < 40; ++batch) {
    Command items;
    for (int item = 0; item < 500; ++item) append(items, batch * 500 + item);
    REQUIRE(client("BF.MADD", key, items).size() == 500);
    CHECK(std::ranges::all_of(client("BF.MEXISTS", key, items).elements,
                              [](const Reply& found) { return found == 1; }));
  }
}

TEST_CASE_METHOD(Trouble, "trouble: nothing is split onto a node whose replica is disconnected") {
  for (const CollectionType& type : collection_types()) client(type.adding(key(type.name), 0, 90));
  client("SET", key("string"), "old");
  Redis& replica = disconnect_replica_of(cluster.node(1));
  for (const CollectionType& type : collection_types()) client(type.adding(key(type.name), 90, 400));
  CHECK(client("APPEND", key("string"), long_text) == 20'003);
  proxy.wait_for_log("a replica lags");
  const std::vector keys{key("hash"), key("set"), key("zset"), key("list"), key("string")};

  fail_over(cluster.node(1), replica);
  auto name = keys.begin();
  for (const CollectionType& type : collection_types()) {
    CAPTURE(type.name);
    CHECK(type.are_numbered(client(type.reading(*name++)).strings(), 400));
  }
  CHECK((client("GET", *name) == "old" + long_text));
}

TEST_CASE_METHOD(Trouble,
                 "trouble: a string that grows under locks past a disconnected replica stays whole") {
  const std::string text = key("string");
  REQUIRE(client("SET", text, long_text) == "OK");
  wait_until_spread(text);
  Redis& replica = disconnect_replica_of(cluster.node(1));
  std::string expected = long_text;
  if (GENERATE(true, false)) {
    const auto replies =
        client.pipeline({{"MULTI"}, {"APPEND", text, long_text}, {"STRLEN", text}, {"EXEC"}});
    CHECK(replies[3][1] == 40'000);
    expected += long_text;
  } else {
    Command fields;
    for (int i = 0; i < 12; ++i) {
      expected += std::string(999, '\0') + 'y';
      append(fields, command("SET", "u8", (expected.size() - 1) * 8, int{'y'}));
    }
    CHECK(client("BITFIELD", text, fields).size() == 12);
  }
  fail_over(cluster.node(1), replica);
  CHECK((client("GET", text) == expected));
}

TEST_CASE_METHOD(Trouble, "trouble: every write goes through while a replica lags, and splitting follows") {
  const std::size_t lagging = GENERATE(0, 1);
  const std::string text = key("string");
  const std::string list = key("list");
  const std::string set = key("set");
  const std::string other = cluster.key_on(cluster.node(0), "string:other");
  REQUIRE(client("MSET", text, long_text, other, long_text) == "OK");
  client(collection_types()[3].adding(list, 0, 400));
  client(collection_types()[1].adding(set, 0, 400));
  wait_until_spread(set);
  wait_until_spread(list);
  cluster.direct("SET", "user.ann-age", 41);
  cluster.direct("SET", "user.ann-name", "Ann");
  replicate();
  std::vector<Redis*> frozen{&cluster.replica_of(cluster.node(lagging))};
  if (lagging == 1) frozen.push_back(&cluster.replica_of(cluster.node(2)));
  for (Redis* replica : frozen) replica->freeze();

  CHECK(client("APPEND", text, long_text) == 40'000);
  CHECK((client("GET", text) == long_text + long_text));
  CHECK(client("SET", other, "y" + long_text) == "OK");
  CHECK(client("STRLEN", other) == 20'001);
  CHECK(client("SETRANGE", "string:new", 30'000, "z") == 30'001);
  for (int i = 100; i < 300; i += 20) {
    CHECK(client("LSET", list, i, "changed") == "OK");
    CHECK(client("LINDEX", list, i) == "changed");
  }
  CHECK(client("SUNIONSTORE", "set:copy", set) == 400);
  CHECK(client("SMOVE", set, "set:copy", 7) == 1);
  CHECK(client("DEL", set) == 1);
  CHECK(client("SET", "hot:1", "v") == "OK");
  CHECK(client("INCR", "user.ann-age") == 42);
  CHECK(client("GET", "user.ann-age") == "42");
  CHECK(client("DEL", "user.ann-name") == 1);
  CHECK(client("GET", "user.ann-name") == nil);

  for (Redis* replica : frozen) replica->thaw();
  wait_until_spread(other);
  CHECK((client("GET", other) == "y" + long_text));
}

TEST_CASE("trouble: a dead primary fails no write of a whole value that lives elsewhere") {
  Trouble lab{0};
  const std::string text = lab.key("string");
  const std::string hash = lab.key("hash");
  const std::string fresh = lab.cluster.key_on(lab.cluster.node(2), "string:");
  REQUIRE(lab.client("SET", text, long_text) == "OK");
  lab.client(collection_types()[0].adding(hash, 0, 400));
  lab.wait_until_spread(hash);
  lab.cluster.node(1).kill();

  CHECK(lab.client("SET", fresh, long_text) == "OK");
  CHECK((lab.client("GET", fresh) == long_text));
  CHECK(lab.client("SET", text, "y" + long_text) == "OK");
  CHECK((lab.client("GET", text) == "y" + long_text));
  CHECK(lab.client("DEL", hash) == 1);
  CHECK(lab.client("HSET", hash, "f", 1) == 1);
}

TEST_CASE_METHOD(Trouble, "trouble: a DEL that a failover drops leaves the key whole and writable") {
  std::vector<std::string> keys;
  for (const CollectionType& type : collection_types()) {
    client(type.adding(keys.emplace_back(key(type.name)), 0, 400));
    wait_until_spread(keys.back());
  }
  Redis& replica = disconnect_replica_of(cluster.node(0));
  for (const std::string& name : keys) {
    CHECK(client("DEL", name) == 1);
    CHECK(client("EXISTS", name) == 0);
  }
  fail_over(cluster.node(0), replica);
  auto name = keys.begin();
  for (const CollectionType& type : collection_types()) {
    CAPTURE(type.name);
    CHECK_FALSE(client(type.adding(*name, 400, 401)).is_error());
    CHECK(type.are_numbered(client(type.reading(*name++)).strings(), 401));
  }
}

TEST_CASE("trouble: the parts of an expired string go long before the janitor's usual pass") {
  Trouble lab{0};
  REQUIRE(lab.client("SET", "string:1", long_text, "PX", 500) == "OK");
  const auto entry = [&] {
    for (const std::string& shard : lab.cluster.keys("keyfan:index:*[0-9]"))
      return lab.cluster.direct("HVALS", shard)[0].text;
    return std::string{};
  };
  // Its deadline would keep the janitor off for ten seconds.
  wait_until("the entry has no deadline",
             [&] { return entry().starts_with("1 live 0 ") || entry().starts_with("1 fenced "); });
  wait_until("the parts have gone", [&] { return stored_parts(lab.cluster).empty(); });
}

}  // namespace
}  // namespace keyfan::test
