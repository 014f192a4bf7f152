// Transactions and commands that run under locks, through real proxies.

#include <atomic>
#include <catch2/catch.hpp>

#include "support/collections.hpp"
#include "support/crowd.hpp"
#include "support/stored_parts.hpp"

namespace keyfan::test {
namespace {

const std::string rules = R"(
rules:
  - {name: bits, match: 'b:*', strategy: sharded_bitmap, part_size: 64}
  - {name: all, match: 'k:*', strategy: auto, split_at: 50}
)";
const std::string patient = "cluster:\n  timeout: 30s\n" + rules;

Reply execute(Client& client, std::vector<Command> commands) {
  commands.insert(commands.begin(), {"MULTI"});
  commands.push_back({"EXEC"});
  return client.pipeline(commands).back();
}

struct Locking {
  explicit Locking(const std::string& yaml = patient) : proxy(cluster, yaml), other(cluster, yaml) {}

  /// With the numbers below 300 as its elements.
  void fill(const std::string& key, std::size_t type) {
    REQUIRE_FALSE(client(collection_types().at(type).adding(key, 0, 300)).is_error());
    wait_until("the key is split and at rest", [&] {
      return is_split(key) &&
             cluster.direct("XREVRANGE", key, "+", "-")[0][1][1].contains(type == 3 ? "stable" : "/0-15/ ") &&
             cluster.direct("XREVRANGE", key, "+", "-")[0][1][1].contains("stable");
    });
  }
  bool is_split(const std::string& key) { return cluster.direct("TYPE", key) == "stream"; }
  void wait_for_no_locks() {
    wait_until("no lock has left anything", [&] {
      return cluster.keys("keyfan:lock:*").empty() && cluster.keys("keyfan:*:undo").empty() &&
             cluster.keys("keyfan:*:aside").empty() && cluster.keys("keyfan:*:new").empty();
    });
  }

  Cluster cluster;
  Keyfan proxy;
  Keyfan other;
  Client client = proxy.client();
};

TEST_CASE_METHOD(Locking,
                 "locks: a write with a refresh of the TTL happens once, and never outlives the TTL") {
  fill("k:h", 0);
  REQUIRE(client("EXPIRE", "k:h", 5000) == 1);
  const Command refresh = command("EXPIRE", "k:h", 5000);
  for (int i = 1; i <= 20; ++i)
    CHECK(execute(client, {command("HINCRBY", "k:h", "n", 1), refresh}) == array(i, 1));
  client("HSET", "k:h", "text", "v");
  const Reply faulty = execute(client, {command("HINCRBY", "k:h", "text", 1), refresh});
  CHECK(faulty[0].is_error("ERR hash value is not an integer"));
  CHECK(faulty[1] == 1);
  CHECK(is_split("k:h"));

  REQUIRE(other.client()("DEL", "k:h") == 1);
  CHECK(execute(client, {command("HINCRBY", "k:h", "n", 1), refresh}) == array(1, 1));
  CHECK(client("TTL", "k:h").integer() > 4000);
}

TEST_CASE_METHOD(Locking,
                 "locks: a transaction of elements, counts, ranges and TTLs keeps every type split") {
  fill("k:h", 0);
  fill("k:s", 1);
  fill("k:z", 2);
  fill("k:l", 3);
  REQUIRE(client("SETBIT", "b:b", 5000, 1) == 0);
  CHECK(execute(client, {command("HSET", "k:h", "a", 1, "b", 2),
                         {"HLEN", "k:h"},
                         command("EXPIRE", "k:h", 5000),
                         {"TTL", "k:h"}}) == array(2, 302, 1, 5000));
  CHECK(execute(client, {command("ZADD", "k:z", -1, "least"),
                         command("ZREMRANGEBYRANK", "k:z", 1, 9),
                         command("ZRANGE", "k:z", 0, 1),
                         command("SMOVE", "k:s", "k:small", 7),
                         {"SCARD", "k:s"},
                         command("EXPIRE", "k:h", 6000)}) == array(1, 9, array("least", "9"), 1, 299, 1));
  CHECK(execute(client, {{"RPUSH", "k:l", "last"},
                         command("LTRIM", "k:l", 1, -1),
                         {"LMOVE", "k:l", "k:queue", "LEFT", "LEFT"},
                         command("EXPIRE", "k:l", 5000),
                         {"LLEN", "k:l"}}) == array(301, status("OK"), "1", 1, 299));
  CHECK(execute(client, {command("SETBIT", "b:b", 1, 1),
                         command("SETBIT", "b:b", 9000, 1),
                         {"BITCOUNT", "b:b"},
                         {"STRLEN", "b:b"}}) == array(0, 0, 3, 1126));
  for (const char* key : {"k:h", "k:s", "k:z", "k:l", "b:b"}) CHECK(is_split(key));
  Client far = other.client();
  CHECK(far("TTL", "k:h").integer() > 5000);
  CHECK(far("TTL", "k:l").integer() > 4000);
  CHECK(far("SMEMBERS", "k:small") == array("7"));
  CHECK(far("LRANGE", "k:queue", 0, -1) == array("1"));
  wait_for_no_locks();
}

TEST_CASE_METHOD(Locking, "locks: a key that a transaction empties and fills again has lost its TTL") {
  for (std::size_t type = 0; type < 4; ++type) {
    const std::string key = "k:" + std::to_string(type);
    fill(key, type);
    REQUIRE(client("EXPIRE", key, 5000) == 1);
    Command removal =
        type == 2 ? command("ZPOPMIN", key, 300) : command(type == 1 ? "SPOP" : "LPOP", key, 300);
    if (type == 0) removal = command("HDEL", key, client("HKEYS", key).strings());
    const Reply replies = execute(
        client, {removal, {"EXISTS", key}, collection_types().at(type).adding(key, 0, 1), {"TTL", key}});
    CHECK(replies[1] == 0);
    CHECK(replies[3] == -1);
  }
}

TEST_CASE_METHOD(Locking, "locks: nobody sees half of a write, and plain commands go on") {
  fill("k:h", 0);
  REQUIRE(client("SETRANGE", "b:b", 399, "x") == 400);
  const auto write = [](Client& own, int value) {
    Command words{"HSET", "k:h"};
    for (int field = 0; field < 12; ++field) append(words, command(field, value));
    const Reply added = own(words);
    insist(added == 0, added);
    const Reply old = own("BITFIELD", "b:b", "SET", "u16", 0, value, "SET", "u16", 2000, value);
    insist(!old.is_error() && old[0] == old[1], old);
  };
  write(client, 0);
  on_clients(12, proxy, other, [&](Client& own, int number) {
    for (int round = 0; round < 25; ++round) {
      if (number < 6) {
        write(own, 100 * number + round);
      } else if (number < 9) {
        const Reply count = own("HINCRBY", "k:h", "count", 1);
        insist(!count.is_error(), count);
      } else {
        const Reply seen = own("HMGET", "k:h", 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
        insist(std::ranges::count(seen.elements, seen[0]) == 12, seen);
      }
    }
  });
  CHECK(client("HGET", "k:h", "count") == "75");
  CHECK(is_split("k:h"));
  CHECK(is_split("b:b"));
}

TEST_CASE_METHOD(Locking, "locks: racing removals and moves each take their own share") {
  fill("k:z", 2);
  fill("k:s", 1);
  std::atomic<int> wins = 0;
  std::atomic<int> firsts = 0;
  on_clients(4, proxy, other, [&](Client& own, int number) {
    for (int round = 0; round < 10; ++round) {
      const Reply removed = own("ZREMRANGEBYRANK", "k:z", 0, 4);
      insist(removed == 5, removed);
    }
    for (int member = 0; member < 40; ++member) {
      wins += static_cast<int>(
          (number < 2 ? own("SMOVE", "k:s", "k:t", member) : own("SREM", "k:s", member)).integer());
      firsts += static_cast<int>(
          own("MSETNX", "k:a" + std::to_string(member), number, "k:b" + std::to_string(member), number)
              .integer());
    }
  });
  CHECK(client("ZRANGE", "k:z", 0, 0) == array("200"));
  CHECK(wins == 40);
  CHECK(firsts == 40);
  CHECK(client("GET", "k:a7") == client("GET", "k:b7"));
}

TEST_CASE_METHOD(Locking, "locks: a node that refuses leaves nothing half done, and a full one is drained") {
  fill("k:s", 1);
  Redis& node = cluster.other_than(cluster.owner("k:s"));
  const Command adding = collection_types()[1].adding("k:s", 1000, 1100);
  node.must("CONFIG", "SET", "min-replicas-to-write", 1);
  CHECK(client("SPOP", "k:s", 100).is_error("NOREPLICAS"));
  CHECK(client(adding).is_error("NOREPLICAS"));
  node.must("CONFIG", "SET", "min-replicas-to-write", 0, "maxmemory", 1);
  CHECK(client(adding).is_error("OOM"));
  CHECK(execute(client, {{"SET", "k:small", "v"}, adding}).is_error("EXECABORT"));
  CHECK(client("SCARD", "k:s") == 300);
  CHECK(client("EXISTS", "k:small") == 0);
  CHECK(client("SPOP", "k:s", 100).size() == 100);
  node.must("CONFIG", "SET", "maxmemory", 0);
  CHECK(client("SCARD", "k:s") == 200);
}

TEST_CASE_METHOD(Locking, "locks: WATCH across slots loses no update") {
  on_clients(4, proxy, other, [](Client& own, int /*number*/) {
    for (int done = 0; done < 15;) {
      own("WATCH", "k:x", "k:y");
      const Reply count = own("GET", "k:x");
      const int next = count.is_nil() ? 1 : std::stoi(count.text) + 1;
      const Reply replies = execute(own, {command("SET", "k:x", next), command("APPEND", "k:y", "x")});
      insist(replies.is_nil() || replies[1] == next, replies);
      done += replies.is_nil() ? 0 : 1;
    }
  });
  CHECK(client("GET", "k:x") == "60");
  client("WATCH", "k:x", "k:y");
  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  CHECK(execute(client, {{"INCR", "k:x"}}).contains("OOM"));
  cluster.on_primaries("CONFIG", "SET", "maxmemory", 0);
  CHECK(execute(client, {{"SET", "k:x", "1"}, {"SET", "plain", "1"}}).is_error("EXECABORT"));
  CHECK(client("LMOVE", "k:x", "plain", "LEFT", "LEFT").is_error("CROSSSLOT"));
}

TEST_CASE_METHOD(Locking, "locks: a transaction that meets a lock in its second round writes once") {
  on_clients(6, proxy, other, [](Client& own, int number) {
    const std::string mine = "k:{t}" + std::to_string(number);
    for (int round = 0; round < 15; ++round) {
      const Reply replies = execute(
          own,
          {{"INCR", mine}, {"MGET", mine, "k:far" + mine.substr(5)}, {"INCR", mine}, {"INCR", "k:{t}all"}});
      insist(!replies.is_error() && replies[2] == 2 * round + 2, replies);
      const Reply common = own("LCS", "k:{t}all", "k:{t}absent");
      insist(common.text.empty() && !common.is_error(), common);
    }
  });
  CHECK(client("GET", "k:{t}all") == "90");
}

TEST_CASE_METHOD(Locking, "locks: a key does not expire in the middle of a transaction") {
  Redis& slow = cluster.other_than(cluster.owner("k:a"));
  const std::string far = cluster.key_on(slow, "k:far");
  slow.must("CLIENT", "PAUSE", 60000, "WRITE");
  REQUIRE(client("SET", "k:a", 5, "PX", 1500) == "OK");
  for (const Command& each : std::vector<Command>{{"MULTI"},
                                                  {"SET", "k:a", "0", "NX", "EX", "5000"},
                                                  {"MGET", "k:a", far},
                                                  {"INCR", "k:a"},
                                                  {"EXEC"}})
    client.send(each);
  wait_until("the value has expired",
             [&] { return is_split("k:a") && cluster.keys("keyfan:lock:*:old:*").empty(); });
  slow.must("CLIENT", "UNPAUSE");
  for (int i = 0; i < 4; ++i) client.read();
  CHECK(client.read() == array(status("OK"), array("0", nil), 1));
  CHECK(client("TTL", "k:a").integer() > 0);
}

TEST_CASE("locks: those of a dead proxy are undone") {
  Locking lab{"cluster:\n  timeout: 6s\n" + rules};
  lab.fill("k:h", 0);
  Redis& paused = lab.cluster.other_than(lab.cluster.owner("k:h"));
  const std::string small = lab.cluster.key_on(lab.cluster.owner("k:h"), "k:small");
  REQUIRE(lab.client("SET", small, "old") == "OK");
  Command words{"HSET", "k:h"};
  for (int field = 0; field < 100; ++field) append(words, command(field, "new"));
  REQUIRE(lab.client("HSET", "k:h", 1, 1, 2, 2, 3, 3) == 0);
  paused.must("CLIENT", "PAUSE", 60000, "WRITE");
  for (const Command& each : {Command{"MULTI"}, Command{"SET", small, "new"}, words, Command{"EXEC"}})
    lab.client.send(each);
  wait_until("some locks are taken",
             [&] { return lab.is_split(small) && !lab.cluster.keys("keyfan:*:undo").empty(); });
  lab.proxy.kill();
  paused.must("CLIENT", "UNPAUSE");

  Client survivor = lab.other.client();
  CHECK(survivor("GET", small) == "old");
  CHECK(collection_types()[0].are_numbered(survivor("HVALS", "k:h").strings(), 300));
}

TEST_CASE_METHOD(Locking, "locks: 300 clients on one key get no error") {
  fill("k:h", 0);
  std::vector<Client> crowd;
  crowd.reserve(300);
  for (int i = 0; i < 300; ++i) crowd.push_back((i % 2 == 0 ? proxy : other).client());
  for (int round = 0; round < 3; ++round) {
    for (std::size_t i = 0; i < crowd.size(); ++i)
      crowd[i].send("HSET", "k:h", i, round, "new" + std::to_string(i), round);
    for (Client& own : crowd) CHECK(own.read() == (round == 0 ? 1 : 0));
  }
  CHECK(client("HLEN", "k:h") == 600);
}

TEST_CASE_METHOD(Locking, "locks: a write of several fields outwaits a migration that outlasts the timeout") {
  const Keyfan hasty(cluster, "cluster:\n  timeout: 1s\n" + rules);
  fill("k:h", 0);
  const int slot = cluster.slot_of("k:h");
  SlotMove move = cluster.begin_move(slot, cluster.other_than(cluster.slot_owner(slot)));
  Client writer = hasty.client();
  writer.send(collection_types()[0].adding("k:h", 300, 400));
  CHECK_FALSE(writer.has_input(2500ms));
  move.finish();
  CHECK(writer.read() == 100);
  CHECK(client("HLEN", "k:h") == 400);
}

TEST_CASE_METHOD(Locking, "locks: DEL and MSET of one slot end split keys and plain ones in one step") {
  const std::size_t type = GENERATE(0, 3);
  const Command probe = type == 0 ? command("HEXISTS", "k:{t}big", 7) : command("LPOS", "k:{t}big", 7);
  for (const Command& write :
       {command("DEL", "k:{t}big", "{t}a"), command("MSET", "k:{t}big", "x", "{t}a", "")}) {
    client("DEL", "k:{t}big");
    fill("k:{t}big", type);
    client("SET", "{t}a", "old");
    CHECK(client("EXISTS", "k:{t}big", "{t}a", "{t}absent", "k:{t}big") == 3);
    CHECK(client("MGET", "k:{t}big", "{t}a") == array(nil, "old"));

    std::atomic<int> watching = 0;
    on_clients(5, proxy, other, [&](Client& own, int number) {
      if (number == 0) {
        wait_until("the others watch", [&] { return watching == 4; });
        const Reply reply = own(write);
        return insist(reply == 2 || reply == "OK", reply);
      }
      const Reply whole = own(probe);
      ++watching;
      // Whichever is seen to have changed first, the other has too.
      if (number <= 2) {
        while (own("GET", "{t}a") == "old") continue;
        return insist(own(probe) != whole, whole);
      }
      while (own(probe) == whole) continue;
      insist(own("GET", "{t}a") != "old", whole);
    });
    wait_until("its parts are freed",
               [&] { return stored_parts(cluster, collection_types().at(type).name).empty(); });
  }
}

TEST_CASE_METHOD(Locking,
                 "locks: an MSET of one slot that a full node refuses leaves a split key as it was") {
  fill("k:{t}big", 0);
  cluster.owner("{t}").must("CONFIG", "SET", "maxmemory", 1);
  CHECK(client("MSET", "k:{t}big", "x", "{t}a", "y").is_error("OOM"));
  CHECK(client("HLEN", "k:{t}big") == 300);
  CHECK(client("DEL", "k:{t}big", "{t}a") == 1);
}

}  // namespace
}  // namespace keyfan::test
