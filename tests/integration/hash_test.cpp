#include <atomic>
#include <catch2/catch.hpp>
#include <future>
#include <map>
#include <set>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using Fields = std::map<std::string, std::string>;

std::string rule(const std::string& settings) {
  return "cluster:\n  timeout: 20s\nrules: [{name: h, match: 'h:*', strategy: bucketed_hash, " + settings +
         "}]";
}

Fields numbered(int count) {
  Fields fields;
  for (int i = 0; i < count; ++i) fields["f" + std::to_string(i)] = std::to_string(i);
  return fields;
}

Command words_of(const Fields& fields, bool with_values = true) {
  Command words;
  for (const auto& [field, value] : fields) {
    words.push_back(field);
    if (with_values) words.push_back(value);
  }
  return words;
}

/// Writes a field that the hash already has until the proxy has sampled it and logged `text`.
void write_until_logged(const Keyfan& proxy, const std::string& key, const std::string& text) {
  Client client = proxy.client();
  wait_until("the log says " + text, [&] {
    client.pipeline(std::vector<Command>(50, {"HSET", key, "f0", "0"}));
    return proxy.log().find(text) != std::string::npos;
  });
}

TEST_CASE("hash: an existing hash is split into 10,000 buckets, read in every way and emptied") {
  Cluster cluster;
  const Fields fields = numbered(6000);
  cluster.direct("HSET", "h:a", words_of(fields));
  cluster.direct("EXPIRE", "h:a", 10000);
  const Keyfan proxy(cluster, rule("buckets: 10000"));
  Client client = proxy.client(3);
  const Reply plain_step = client("HSCAN", "h:a", 0);
  write_until_logged(proxy, "h:a", "into 10000 buckets");

  CHECK(client("HLEN", "h:a") == 6000);
  CHECK(client("TTL", "h:a").integer() > 9000);
  CHECK(client("HGETALL", "h:a").pairs() == fields);
  CHECK(client("HMGET", "h:a", "f7", "none", "f5999", "f7") == array("7", nil, "5999", "7"));

  Fields scanned;  // A cursor from before the move starts over.
  std::string cursor = plain_step[0].text;
  int steps = 0;
  for (; cursor != "0"; ++steps) {
    const Reply step = client("HSCAN", "h:a", cursor, "COUNT", 100);
    scanned.merge(step[1].pairs());
    cursor = step[0].text;
    REQUIRE(std::stoull(cursor) < 1ULL << 53);
  }
  CHECK(scanned == fields);
  CHECK(steps < 200);

  CHECK(client("HDEL", "h:a", words_of(fields, false)) == 6000);
  CHECK(cluster.direct("EXISTS", "h:a") == 0);
  CHECK(client("HSET", "h:a", "f", "v") == 1);
  CHECK(client("TTL", "h:a") == -1);
}

TEST_CASE("hash: a huge bucket is written in batches, in order, and read in pages") {
  Cluster cluster;
  const Keyfan proxy(cluster, rule("split_at: 0, buckets: 2"));
  write_until_logged(proxy, "h:a", "into 2 buckets");
  Client client = proxy.client();
  Fields fields = numbered(20000);
  CHECK(client("HSET", "h:a", "f1", "early", words_of(fields), "f2", "late") == 19999);
  fields["f2"] = "late";

  CHECK(client("HGETALL", "h:a").pairs() == fields);
  CHECK(client("HKEYS", "h:a").sorted_strings() == words_of(fields, false));
  CHECK(client("HVALS", "h:a").size() == 20000);
  CHECK(cluster.calls("hgetall") + cluster.calls("hkeys") + cluster.calls("hvals") == 0);

  const auto scans = cluster.calls("hscan");
  CHECK(client("HRANDFIELD", "h:a", 50, "WITHVALUES").pairs().size() == 50);
  CHECK(cluster.calls("hscan") == scans);

  // HDEL frees memory, so it must work on a full cluster.
  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  CHECK(client("HSET", "h:a", "f1", "x").is_error("OOM"));
  CHECK(client("HDEL", "h:a", "f1", "f2", "f1") == 2);
}

TEST_CASE("hash: under split_at 0 a collection is split by the time its first write is answered") {
  Cluster cluster;
  const Keyfan proxy(cluster, R"(rules:
  - {name: h, match: 'h:*', strategy: bucketed_hash, split_at: 0}
  - {name: s, match: 's:*', strategy: bucketed_set, split_at: 0}
  - {name: z, match: 'z:*', strategy: bucketed_zset, split_at: 0}
  - {name: l, match: 'l:*', strategy: segmented_list, split_at: 0})");
  Client client = proxy.client();
  CHECK(client("HSET", "h:a", "f", "v") == 1);
  CHECK(cluster.direct("TYPE", "h:a") == "stream");
  CHECK(client("SADD", "s:a", "m") == 1);
  CHECK(cluster.direct("TYPE", "s:a") == "stream");
  CHECK(client("ZADD", "z:a", 1, "m") == 1);
  CHECK(cluster.direct("TYPE", "z:a") == "stream");
  CHECK(client("RPUSH", "l:a", "e") == 1);
  CHECK(cluster.direct("TYPE", "l:a") == "stream");

  CHECK(client("HDEL", "h:none", "f") == 0);
  CHECK(cluster.direct("EXISTS", "h:none") == 0);
}

TEST_CASE("hash: random picks are fair among uneven buckets") {
  Cluster cluster;
  const Keyfan proxy(cluster, rule("split_at: 0, buckets: 16"));
  Client client = proxy.client();
  client("HSET", "h:a", words_of(numbered(20)));
  write_until_logged(proxy, "h:a", "into 16 buckets");

  std::map<std::string, int> counts;
  for (const std::string& field : client("HRANDFIELD", "h:a", -20000).strings()) ++counts[field];
  REQUIRE(counts.size() == 20);
  for (const auto& [field, count] : counts) CHECK(std::abs(count - 1000) < 250);  // Eight deviations.

  const auto distinct = client("HRANDFIELD", "h:a", 19).strings();
  CHECK(std::set(distinct.begin(), distinct.end()).size() == 19);
  CHECK(client("HRANDFIELD", "h:a", -1000001).is_error("ERR keyfan picks at most"));
}

TEST_CASE("hash: writes of many fields apply once while the hash gains buckets") {
  Cluster cluster;
  const Keyfan proxy(cluster, rule("split_at: 8"));
  std::atomic<bool> done = false;
  // Gives how many rounds it made, or -1 after a wrong reply.
  const auto write = [&](const std::string& name) {
    Client client = proxy.client();
    int round = 0;
    for (; !done && round < 3000; ++round) {
      const std::string field = name + std::to_string(round);
      if (client("HSET", "h:a", field, 1, field + "x", 2, field + "y", 3) != 3 ||
          client("HINCRBY", "h:a", name, 1) != round + 1 ||
          client("HDEL", "h:a", field + "x", field + "y") != 2) {
        return -1;
      }
    }
    return round;
  };
  auto one = std::async(std::launch::async, write, "a");
  auto two = std::async(std::launch::async, write, "b");
  const bool grown = wait_until([&] { return proxy.log().find("into 64 buckets") != std::string::npos; });
  done = true;
  const int first = one.get();
  const int second = two.get();
  INFO(proxy.log());
  REQUIRE(first > 0);
  REQUIRE(second > 0);
  CHECK(grown);
  CHECK(proxy.client()("HLEN", "h:a") == first + second + 2);
}

TEST_CASE("hash: a few large values among small ones make a hash big, unless Redis may evict buckets") {
  Cluster cluster({.options = {"--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"}});
  const Keyfan proxy(cluster,
                     "rules: [{name: safe, match: 's:*', strategy: bucketed_hash},"
                     "        {name: cache, match: 'h:*', strategy: bucketed_hash, evictable: true}]");
  const std::string large(600000, 'v');
  for (const char* key : {"s:a", "h:a"})
    cluster.direct("HSET", key, words_of(numbered(2000)), "x", large, "y", large);

  write_until_logged(proxy, "h:a", "into 16 buckets");
  CHECK(proxy.client()("HMGET", "h:a", "x", "f3", "y") == array(large, "3", large));
  write_until_logged(proxy, "s:a", "evictable: true");
  CHECK(cluster.direct("TYPE", "s:a") == "hash");
}

}  // namespace
}  // namespace keyfan::test
