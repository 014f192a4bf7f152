// Transactions, and reads of several steps, are in flight together and keep their order with writes.

#include <catch2/catch.hpp>

#include "support/collections.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

/// Sends the commands while the node of `frozen` is, followed by a write to another node, and waits for that.
/// It arrives only if none of the commands has had to wait for an earlier one.
std::vector<Reply> all_in_flight(Cluster& cluster, Client& client, Redis& frozen,
                                 std::vector<Command> commands) {
  Redis& other = cluster.other_than(frozen);
  const std::string sign = cluster.key_on(other, "sign");
  other.must("DEL", sign);
  commands.push_back({"SET", sign, "1"});
  frozen.freeze();
  for (const Command& words : commands) client.send(words);
  wait_until("the last command has run", [&] { return other("EXISTS", sign) == 1; });
  frozen.thaw();
  std::vector<Reply> replies;
  while (replies.size() < commands.size()) replies.push_back(client.read());
  return replies;
}

TEST_CASE("overlap: transactions on the same keys pipeline") {
  Cluster cluster;
  const Keyfan proxy(cluster, "cluster:\n  timeout: 60s");
  Client client = proxy.client(GENERATE(2, 3));
  const std::string second = GENERATE("{t}a", "{t}b");
  std::vector<Command> commands;
  for (int i = 0; i < 3; ++i)
    commands.insert(commands.end(), {{"MULTI"}, {"INCR", "{t}a"}, {"INCR", second}, {"EXEC"}});
  const std::vector<Reply> replies = all_in_flight(cluster, client, cluster.owner("{t}"), commands);
  CHECK(replies[11] == (second == "{t}a" ? array(5, 6) : array(3, 3)));
}

TEST_CASE("overlap: transactions that a migrating slot turns back run once each, in order") {
  Cluster cluster;
  const Keyfan proxy(cluster, "cluster:\n  timeout: 60s");
  Client client = proxy.client();
  client("MSET", "{t}a", 0, "{t}b", 0);
  Redis& source = cluster.owner("{t}");
  SlotMove move = cluster.begin_move(cluster.slot_of("{t}"), cluster.other_than(source));
  move.move_key("{t}a");
  for (int i = 0; i < 4; ++i) {
    for (const Command& words : std::vector<Command>{{"MULTI"}, {"INCR", "{t}a"}, {"INCR", "{t}b"}, {"EXEC"}})
      client.send(words);
  }
  wait_until("they are turned back", [&] { return source.stat("total_error_replies") > 20; });
  move.finish();
  for (int i = 1; i <= 4; ++i) {
    for (int queued = 0; queued < 3; ++queued) client.read();
    CHECK(client.read() == array(i, i));
  }
}

TEST_CASE("overlap: reads of a split key pipeline, and see every write before them") {
  Cluster cluster;
  const Keyfan proxy(cluster,
                     "cluster:\n  timeout: 60s\nrules: [{name: h, match: h, strategy: bucketed_hash, "
                     "split_at: 10, buckets: 8}]");
  Client client = proxy.client();
  client(collection_types()[0].adding("h", 0, 100));
  proxy.wait_for_log("moved");
  const auto replies = all_in_flight(cluster, client, cluster.owner("h"),
                                     {{"HMGET", "h", "1", "2"}, {"HLEN", "h"}, {"HMGET", "h", "3", "4"}});
  CHECK(replies[1] == 100);
  CHECK(replies[2] == array("3", "4"));

  std::vector<Command> commands;
  for (int i = 0; i < 200; ++i)
    commands.insert(commands.end(),
                    {command("HSET", "h", i % 2, i), {"HMGET", "h", "0", "1"}, {"HMGET", "h", "1", "0"}});
  const auto mixed = client.pipeline(commands);
  for (int i = 0; i < 200; ++i) {
    REQUIRE(mixed[3 * i + 1][i % 2] == std::to_string(i));
    REQUIRE(mixed[3 * i + 2][1 - i % 2] == std::to_string(i));
  }
}

TEST_CASE("overlap: reads of a whole split key go one at a time") {
  Cluster cluster;
  const Keyfan proxy(cluster,
                     "cluster:\n  timeout: 60s\nrules: [{name: h, match: h, strategy: bucketed_hash, "
                     "split_at: 10, buckets: 8}]");
  Client client = proxy.client();
  client(collection_types()[0].adding("h", 0, 100));
  proxy.wait_for_log("moved");
  Redis& frozen = cluster.owner("h");
  Redis& other = cluster.other_than(frozen);
  const std::string sign = cluster.key_on(other, "sign");
  REQUIRE(client("HLEN", "h") == 100);
  frozen.freeze();
  client.send_bytes("PING\r\nHVALS h\r\nHVALS h\r\nSET " + sign + " 1\r\n");
  REQUIRE(client.read() == "PONG");
  // This shares its connection to the node with the SET.
  CHECK(proxy.client()("EXISTS", sign) == 0);
  frozen.thaw();
  CHECK(client.read() == client.read());
  CHECK(client.read() == "OK");
}

TEST_CASE("overlap: a queued script's wrong count of keys gets Redis's error") {
  Cluster cluster;
  Redis redis;
  const Keyfan proxy(cluster);
  const std::string key = GENERATE("a", "b");
  const std::vector<Command> commands{{"MULTI"}, {"EVAL", "return 1", "1e9", key}, {"EXEC"}};
  CHECK(proxy.client().pipeline(commands) == redis.client().pipeline(commands));
}

}  // namespace
}  // namespace keyfan::test
