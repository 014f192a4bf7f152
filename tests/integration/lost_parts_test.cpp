// Parts that vanish behind keyfan are reported, and an eviction policy that would drop them is forestalled.

#include <catch2/catch.hpp>

#include "support/collections.hpp"
#include "support/http.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;

const std::string rules = R"(
rules:
  - {name: hash, match: "hash:*", strategy: bucketed_hash, split_at: 100, buckets: 8}
  - {name: set, match: "set:*", strategy: bucketed_set, split_at: 100, buckets: 8}
  - {name: zset, match: "zset:*", strategy: bucketed_zset, split_at: 100, buckets: 8}
  - {name: list, match: "list:*", strategy: segmented_list, split_at: 100, segment: 10}
  - {name: string, match: "string:*", strategy: chunked_string, part_size: 1KiB}
  - {name: bloom, match: "bloom:*", strategy: sharded_bloom, shards: 8, part_size: 4KiB}
  - {name: cache, match: "cache:*", strategy: bucketed_hash, split_at: 100, buckets: 8, evictable: true}
)";

struct Losses {
  std::string fill(const CollectionType& type, const std::string& prefix) {
    const std::string key = cluster.key_on(cluster.node(0), prefix);
    client(type.adding(key, 0, 1000));
    wait_until(key + " is split", [&] {
      client("PERSIST", key);
      if (type.name == "list") return cluster.keys("keyfan:4:*").size() > 90 * lists;
      return proxy.log().find("moved \"" + key) != std::string::npos;
    });
    lists += type.name == "list" ? 1 : 0;
    return key;
  }
  /// A split key of each kind, on the first node.
  std::vector<std::string> fill(const std::string& word) {
    std::vector<std::string> keys;
    for (const CollectionType& type : collection_types()) keys.push_back(fill(type, type.name + ":" + word));
    keys.push_back(cluster.key_on(cluster.node(0), "string:" + word));
    REQUIRE(client("SET", keys.back(), std::string(20'000, 'x')) == "OK");
    keys.push_back(cluster.key_on(cluster.node(0), "bloom:" + word));
    Command add{"BF.MADD", keys.back()};
    for (int item = 0; item < 200; ++item) add.push_back(std::to_string(item));
    REQUIRE_FALSE(client(add).is_error());
    wait_until("the filter has noted its shards",
               [&] { return cluster.direct("XRANGE", keys.back(), "-", "+")[0][1][1].contains(":ff;"); });
    return keys;
  }

  Cluster cluster;
  Port admin = free_port();
  Keyfan proxy{cluster, "admin: " + std::to_string(admin) + rules};
  Client client = proxy.client();
  std::size_t lists = 1;
};

TEST_CASE_METHOD(Losses, "lost parts: a node that restarts from an older snapshot has its keys named") {
  const std::vector<std::string> sound = fill("sound");
  cluster.node(1).must("SAVE");
  const std::vector<std::string> damaged = fill("damaged");
  const bool is_running = GENERATE(true, false);
  if (!is_running) {
    proxy.stop();
    for (const std::string& shard : cluster.keys("keyfan:index:*")) cluster.direct("DEL", shard);
  }
  cluster.node(1).restart();
  if (!is_running) proxy.restart();
  proxy.wait_for_log("examined every split key");

  const std::string status = get(admin, "/api/status").body;
  for (const std::string& key : damaged) {
    CHECK_THAT(proxy.log(), Contains("key \"" + key + "\" has lost data"));
    CHECK_THAT(proxy.run("inspect", {key}).out,
               Contains("damaged: ") && Contains(cluster.node(1).address() + " "));
  }
  CHECK_THAT(status, Contains(R"("damaged":[{"key":")"));
  CHECK_THAT(get(admin, "/metrics").body, Contains("\nkeyfan_damaged_keys_total 6\n"));
  for (const std::string& key : sound) CHECK_THAT(proxy.run("inspect", {key}).out, !Contains("damaged: "));
  CHECK_FALSE(cluster.keys("keyfan:index:*").empty());
}

TEST_CASE_METHOD(Losses,
                 "lost parts: under allkeys-lru, split collections become whole unless they are evictable") {
  const std::vector<std::string> keys = fill("");
  const std::string cache = fill(collection_types()[0], "cache:");
  for (const std::string& key : keys) client("PEXPIREAT", key, 4'000'000'000'000);
  cluster.on_primaries("CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru");
  for (std::size_t i = 0; i < collection_types().size(); ++i) {
    const CollectionType& type = collection_types()[i];
    proxy.wait_for_log("made \"" + keys[i] + "\" whole");
    CHECK(cluster.direct("TYPE", keys[i]) == type.name);
    CHECK(cluster.direct("PEXPIRETIME", keys[i]) == 4'000'000'000'000);
    CHECK(type.are_numbered(client(type.reading(keys[i])).strings(), 1000));
  }
  CHECK(cluster.direct("TYPE", cache) == "stream");
}

}  // namespace
}  // namespace keyfan::test
