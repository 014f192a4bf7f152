// Commands that store into one of their own sources, across slots and beside a writer of that key.

#include <atomic>
#include <catch2/catch.hpp>

#include "support/collections.hpp"
#include "support/crowd.hpp"

namespace keyfan::test {
namespace {

constexpr std::string_view settings = R"(cluster:
  timeout: 30s
rules:
  - {name: s, match: 'set:*', strategy: bucketed_set, split_at: 0, buckets: 3}
  - {name: z, match: 'zset:*', strategy: bucketed_zset, split_at: 0, buckets: 3}
  - {name: b, match: 'bits:*', strategy: sharded_bitmap, part_size: 64}
  - {name: p, match: 'packed:*', strategy: packed_strings, expected_keys: 100}
  - {name: g, match: 'grouped:*', strategy: grouped_strings}
)";
constexpr int most_writes = 500;

struct Stage {
  /// Runs `store` several times through one proxy, while `write` gives the other one element after another.
  /// Gives the number of those.
  int race(const Command& store, const std::function<Command(int)>& write) const {
    std::atomic<bool> done = false;
    int written = 0;
    on_clients(2, one, other, [&](Client& client, int number) {
      for (int round = 0; number == 0 && round < 8; ++round) {
        const Reply reply = client(store);
        done = round == 7 || reply.is_error();
        insist(!reply.is_error(), reply);
      }
      for (; number == 1 && !done && written < most_writes; ++written) {
        const Reply reply = client(write(written));
        insist(!reply.is_error(), reply);
      }
    });
    return written;
  }

  Cluster cluster;
  Keyfan one{cluster, settings};
  Keyfan other{cluster, settings};
  Client client = one.client();
};

TEST_CASE_METHOD(Stage, "own source: sets and sorted sets lose no write") {
  const CollectionType& sets = collection_types()[1];
  const CollectionType& zsets = collection_types()[2];
  client(sets.adding("all", -1, 5000));
  client("SADD", "few", -1);
  client("SADD", "others", -2, -3);
  for (const CollectionType* type : {&sets, &zsets}) {
    for (const std::string& key : {std::string{"plain"}, type->name + ":split"}) {
      std::vector<Command> stores{{"SUNIONSTORE", key, key, "few"},
                                  {"SINTERSTORE", key, "all", key},
                                  {"SDIFFSTORE", key, key, "others"}};
      if (type == &zsets) {
        stores = {{"ZUNIONSTORE", key, "2", "few", key, "AGGREGATE", "MIN"},
                  {"ZINTERSTORE", key, "2", key, "all", "WEIGHTS", "1", "0"},
                  {"ZDIFFSTORE", key, "2", key, "others"},
                  {"ZRANGESTORE", key, key, "0", "-1"}};
      }
      for (const Command& store : stores) {
        CAPTURE(store);
        client("DEL", key);
        client(type->adding(key, -1, 0));
        const int written = race(store, [&](int n) { return type->adding(key, n, n + 1); });
        client(type == &sets ? "SREM" : "ZREM", key, -1);
        CHECK(type->are_numbered(client(type->reading(key)).strings(), written));
      }
    }
  }
  CHECK(cluster.keys("keyfan:staged:*").empty());
}

TEST_CASE_METHOD(Stage, "own source: BITOP loses no write") {
  client("SETBIT", "mask", most_writes, 1);
  for (const std::string key : {"plain", "bits:split", "packed:1", "grouped:a-b"}) {
    CAPTURE(key);
    client("SETBIT", key, key == "bits:split" ? 5000 : most_writes + 1, 1);
    const int written =
        race({"BITOP", "OR", key, "mask", key}, [&](int n) { return command("SETBIT", key, n, 1); });
    CHECK(client("BITCOUNT", key) == written + 2);
  }
}

TEST_CASE_METHOD(Stage, "own source: a much bigger operand is asked, and not copied") {
  client(collection_types()[1].adding("set:big", 0, 6000));
  const auto after = [&](const Command& store) {
    client("DEL", "small");
    client("SADD", "small", 1, 2, "stranger");
    client(store);
    return client("SMEMBERS", "small").sorted_strings();
  };
  CHECK(after({"SINTERSTORE", "small", "set:big", "small"}) == Command{"1", "2"});
  CHECK(after({"SDIFFSTORE", "small", "small", "set:big"}) == Command{"stranger"});
  CHECK(cluster.calls("zdiff") == 4);
  CHECK(after({"SDIFFSTORE", "small", "set:big", "small"}).size() == 5998);
}

}  // namespace
}  // namespace keyfan::test
