// Listing, counting and flushing keys while they change their form or their node.

#include <catch2/catch.hpp>
#include <set>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

const std::string rules = R"(
rules:
  - {name: packed, match: "p:*", strategy: packed_strings, expected_keys: 1000}
  - {name: attrs, match: "user.*-*", strategy: grouped_strings}
  - {name: hash, match: "h:*", strategy: bucketed_hash, split_at: 10, buckets: 16}
  - {name: string, match: "s:*", strategy: chunked_string, part_size: 1KiB}
)";

TEST_CASE("listing: SCAN misses no key that is packed, unpacked or grouped meanwhile") {
  Cluster cluster;
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  constexpr int each = 150;
  std::set<std::string> missing;
  for (int i = 0; i < each; ++i) {
    for (const std::string& key : {"p:" + std::to_string(i), "user." + std::to_string(i) + "-age"}) {
      cluster.direct("SET", key, 1);
      missing.insert(key);
    }
  }
  std::string cursor = "0";
  int steps = 0;
  do {
    const Reply page = client("SCAN", cursor, "COUNT", 20);
    for (const std::string& key : page[1].strings()) missing.erase(key);
    cursor = page[0].text;
    std::vector<Command> changes;
    for (int i = 0; i < each; ++i) {
      const std::string value((i + steps) % 2 == 0 ? 1 : 100, 'v');
      changes.push_back(command("SET", "p:" + std::to_string(i), value));
      if (steps == i % 10) changes.push_back(command("INCR", "user." + std::to_string(i) + "-age"));
    }
    client.pipeline(changes);
    ++steps;
  } while (cursor != "0");
  CHECK(steps > 10);
  CHECK(missing.empty());
  CHECK(client("DBSIZE") == 3 * each);
}

/// Packed keys in a slot that has too many names for a script to list.
struct CrowdedSlot {
  static constexpr int count = 60;
  static std::string key(int number) { return "p:{a}" + std::to_string(number); }

  CrowdedSlot() {
    cluster.node(0).must("DEBUG", "POPULATE", 26'000, "{a}other");
    for (int i = 0; i < count; ++i) {
      missing.insert(key(i));
      wait_until("it is packed", [&] {
        client("DEL", key(i));
        client(i % 2 == 0 ? "SET" : "SETNX", key(i), 1);
        return cluster.direct("EXISTS", key(i)) == 0;
      });
    }
  }

  /// One step of the SCAN. False after its last.
  bool scan() {
    const Reply page = client("SCAN", cursor, "MATCH", "p:*", "COUNT", 1000);
    for (const std::string& found : page[1].strings()) missing.erase(found);
    cursor = page[0].text;
    return cursor != "0";
  }

  Cluster cluster{{.primaries = 1}};
  Keyfan proxy{cluster, rules};
  Client client = proxy.client();
  std::set<std::string> missing;
  std::string cursor = "0";
};

TEST_CASE_METHOD(CrowdedSlot, "listing: SCAN misses no key that is unpacked in a slot with very many names") {
  for (int steps = 0; scan(); ++steps) {
    // Each is too long to be packed for a while, from its own step on.
    if (steps < count) client("SET", key(steps), std::string(100, 'v'));
    if (steps >= 20 && steps - 20 < count) client("SET", key(steps - 20), 1);
  }
  CHECK(missing.empty());
}

TEST_CASE_METHOD(CrowdedSlot,
                 "listing: SCAN misses no unpacked key when a slot with very many names shrinks") {
  std::vector<Command> unpacking;
  std::vector<Command> packing;
  for (int i = 0; i < count; ++i) {
    unpacking.push_back({"EXPIRE", key(i), "999"});
    if (i % 3 == 0) packing.push_back({"SET", key(i), "1"});
    if (i % 3 == 1) packing.push_back({"COPY", "source", key(i), "REPLACE"});
  }
  client("SET", "source", 1);
  Command shrinking{"DEL"};
  for (int i = 0; i < 12'000; ++i) shrinking.push_back("{a}other:" + std::to_string(i));
  int steps = 1;
  for (; scan(); ++steps) {
    if (steps == 22) client.pipeline(unpacking);
    if (steps == 32) CHECK(cluster.node(0)(shrinking) == 12'000);
    if (steps == 33) client.pipeline(packing);
  }
  CHECK(steps > 33);
  CHECK(missing.empty());
}

TEST_CASE("listing: a slot with very many names is listed whole, and once") {
  Cluster cluster({.primaries = 1});
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  cluster.node(0).must("DEBUG", "POPULATE", 30'000, "p:{a}");
  REQUIRE(client("MSET", "p:{a}x", 1, "p:{a}y", 2, "p:z", 3) == "OK");
  CHECK(client("DBSIZE") == 30'003);
  CHECK(client("KEYS", "p:*[xyz]").sorted_strings() == Command{"p:z", "p:{a}x", "p:{a}y"});
}

TEST_CASE("listing: a primary that is importing its first slot is listed, counted and flushed") {
  Cluster cluster({.primaries = 2});
  const bool has_rules = GENERATE(false, true);
  const Keyfan proxy(cluster, has_rules ? rules : "");
  Client client = proxy.client();
  for (int i = 0; i < 20; ++i) client("MSET", "{a}" + std::to_string(i), i, "p:{a}" + std::to_string(i), i);

  const Port bus = free_port();
  Redis added(command("--cluster-enabled", "yes", "--cluster-port", bus));
  const std::string id = added.must("CLUSTER", "MYID").text;
  cluster.on_primaries("CLUSTER", "MEET", "127.0.0.1", added.port(), bus);
  wait_until("the node has joined", [&] {
    return added.must("CLUSTER", "INFO").contains("cluster_state:ok") &&
           cluster.owner("a").must("CLUSTER", "NODES").contains(id);
  });
  SlotMove move = cluster.begin_move(cluster.slot_of("a"), added);
  for (int i = 0; i < 10; ++i) move.move_key("{a}" + std::to_string(i));
  CHECK(client("KEYS", "*").size() == 40);
  move.move_all_keys();
  CHECK(client.scan({"SCAN"}).size() == 40);
  CHECK(client("DBSIZE") == 40);
  CHECK(client("RANDOMKEY").contains("{a}"));
  CHECK(client("FLUSHALL") == "OK");
  CHECK(client("GET", "{a}0") == nil);
}

TEST_CASE("listing: INFO counts keys, and not their parts") {
  Cluster cluster;
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  CHECK_FALSE(client("INFO", "keyspace").contains("db0"));
  client("SET", "s:1", std::string(20'000, 'x'), "EX", 1000);
  client("MSET", "p:{a}1", 1, "p:{a}2", 2, "user.ann-age", 3, "plain", 4);
  CHECK(client("DBSIZE") == 6);
  CHECK_THAT(client("INFO").text, Catch::Contains("db0:keys=6,expires=1,"));

  std::vector<Command> writes;
  for (int i = 0; i < 1500; ++i)
    writes.push_back(command("SET", "s:big" + std::to_string(i), std::string(3000, 'x')));
  client.pipeline(writes);
  const std::string text = client("INFO", "keyspace").text;
  CHECK(std::stoi(text.substr(text.find("keys=") + 5)) == Approx(1506).epsilon(0.15));
}

}  // namespace
}  // namespace keyfan::test
