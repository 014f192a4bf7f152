#include <catch2/catch.hpp>
#include <future>
#include <set>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

std::string rule(int buckets) {
  return "cluster:\n  timeout: 20s\nrules: [{name: z, match: 'z:*', strategy: bucketed_zset, split_at: 100, "
         "buckets: " +
         std::to_string(buckets) + "}]";
}

/// Scores and members, with runs of `run` equal scores.
Command numbered(int count, int run) {
  Command words;
  for (int i = 0; i < count; ++i)
    append(words, command(i / run, (i % 3 == 0 ? "\xe9" : "m") + std::to_string(i)));
  return words;
}

/// Stores the members as z:a, which so is split at once.
void store_split(Cluster& cluster, Client& client, const Command& members) {
  cluster.direct("DEL", "source");
  cluster.direct("ZADD", "source", members);
  REQUIRE(client("ZUNIONSTORE", "z:a", 1, "source") == static_cast<int>(members.size() / 2));
  REQUIRE(cluster.direct("TYPE", "z:a") == "stream");
}

TEST_CASE("zset: deep ranks and ranges of many pages agree with Redis") {
  Cluster cluster;
  const Keyfan proxy(cluster, rule(2));
  Redis reference;
  Client client = proxy.client();
  const Command members = numbered(20'000, 7000);
  store_split(cluster, client, members);
  reference.must("ZADD", "z:a", members);
  const auto agree = [&](const std::vector<Command>& commands) {
    for (const Command& words : commands) {
      INFO(words[0] << " " << words[2] << " " << words.back());
      const bool same = client(words) == reference(words);
      CHECK(same);
    }
  };

  const std::int64_t before = cluster.stat("total_net_output_bytes");
  agree({{"ZRANGE", "z:a", "10000", "10002", "WITHSCORES"},
         {"ZREVRANGE", "z:a", "6000", "6001"},
         {"ZRANGE", "z:a", "-9001", "-9000"},
         {"ZRANGE", "z:a", "19999", "30000"},
         {"ZRANGE", "z:a", "20000", "30000", "REV"},
         {"ZRANGEBYSCORE", "z:a", "(0", "2", "LIMIT", "8000", "3"},
         {"ZRANK", "z:a", "m9001"},
         {"ZREVRANK", "z:a", "m9001"}});
  CHECK(cluster.stat("total_net_output_bytes") - before < 100'000);

  agree({{"ZRANGE", "z:a", "3", "-1", "REV"},
         {"ZRANGESTORE", "z:b", "z:a", "500", "-2"},
         {"ZRANGE", "z:b", "-2", "-1"},
         {"ZINTERCARD", "2", "z:a", "z:b"},
         {"ZUNIONSTORE", "plain", "3", "z:a", "z:b", "z:a", "WEIGHTS", "0.1", "0.7", "3"},
         {"ZRANGE", "plain", "0", "-1", "WITHSCORES"},
         {"ZUNIONSTORE", "z:b", "4", "z:b", "absent", "plain", "z:a", "AGGREGATE", "MIN"},
         {"ZRANGE", "z:b", "6990", "7010", "WITHSCORES"},
         {"ZREMRANGEBYRANK", "z:a", "700", "-9001"},
         {"ZPOPMAX", "z:a", "2500"},
         {"ZREMRANGEBYSCORE", "z:a", "-inf", "+inf"},
         {"EXISTS", "z:a", "z:b"}});
}

TEST_CASE("zset: rivals on two proxies pop each member once, and never trim below a cap") {
  Cluster cluster;
  const Keyfan first(cluster, rule(4));
  const Keyfan second(cluster, rule(4));
  Client client = first.client();
  store_split(cluster, client, numbered(1000, 10));
  const auto race = [&](const Command& words, int times) {
    std::vector<std::future<std::vector<Reply>>> rivals;
    rivals.reserve(4);
    for (const Keyfan* proxy : {&first, &second, &first, &second}) {
      rivals.push_back(std::async(std::launch::async, [&words, times, proxy] {
        return proxy->client().pipeline(std::vector<Command>(times, words));
      }));
    }
    std::vector<Reply> replies;
    for (auto& rival : rivals) std::ranges::copy(rival.get(), std::back_inserter(replies));
    return replies;
  };

  std::int64_t trimmed = 0;
  for (const Reply& reply : race({"ZREMRANGEBYRANK", "z:a", "0", "-201"}, 2)) trimmed += reply.integer();
  CHECK(trimmed == 800);

  std::set<std::string> popped;
  for (const Reply& reply : race({"BZPOPMIN", "z:a", "10"}, 50)) popped.insert(reply[1].text);
  CHECK(popped.size() == 200);
  CHECK(client("EXISTS", "z:a") == 0);

  store_split(cluster, client, numbered(200, 1));
  const std::int64_t before = cluster.calls("zrangebyscore");
  CHECK(client("ZRANGEBYSCORE", "z:a", 7, 7) == array("m7"));
  CHECK(cluster.calls("zrangebyscore") - before < 4);  // One bucket of four; with no lease, first the key.

  CHECK(client("GEOADD", "z:small", 1, 1, "m") == 1);
}

}  // namespace
}  // namespace keyfan::test
