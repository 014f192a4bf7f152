// Commands on one key that are served together: a client's pipeline, and a crowd's commands in one round.

#include <catch2/catch.hpp>
#include <future>
#include <random>
#include <set>

#include "support/collections.hpp"
#include "support/keyfan.hpp"
#include "support/stored_parts.hpp"

namespace keyfan::test {
namespace {

const std::string rules = R"(
autopilot: false
threads: 1
rules:
  - {name: hash, match: "hash", strategy: bucketed_hash, split_at: 0, buckets: 3}
  - {name: set, match: "set", strategy: bucketed_set, split_at: 0, buckets: 3}
  - {name: zset, match: "zset", strategy: bucketed_zset, split_at: 0, buckets: 3}
  - {name: list, match: "list", strategy: segmented_list, split_at: 0, segment: 8}
  - {name: string, match: "string", strategy: chunked_string, part_size: 1KiB}
  - {name: small, match: "small", strategy: auto}
  - {name: packed, match: "packed", strategy: packed_strings, expected_keys: 10}
)";

struct Lab {
  explicit Lab(int its_protocol = 2) : protocol(its_protocol) {}

  void split(const std::string& key, int size) {
    const auto type = std::ranges::find(collection_types(), key, &CollectionType::name);
    const Command fill =
        key == "string" ? command("SET", key, std::string(3000, 's')) : type->adding(key, 0, size);
    client("DEL", key);
    client(fill);
    wait_until("it is split", [&] {
      const Reply entries = cluster.direct("XRANGE", key, "-", "+");
      return !entries.is_error() && entries[0][1][1].contains(" stable ");
    });
    client("EXISTS", key);
    model("DEL", key);
    model(fill);
  }

  /// How often the nodes run `counted` for them.
  std::int64_t cost_of(const std::vector<Command>& commands, const std::string& counted) {
    const std::int64_t before = cluster.calls(counted);
    check(commands);
    return cluster.calls(counted) - before;
  }

  void check(const std::vector<Command>& commands) {
    const std::vector<Reply> replies = client.pipeline(commands);
    const std::vector<Reply> expected = model.pipeline(commands);
    for (std::size_t i = 0; i < commands.size(); ++i) {
      CAPTURE(i, commands);
      REQUIRE(replies[i] == expected[i]);
    }
  }

  int protocol;
  Cluster cluster;
  const Redis standalone;
  const Keyfan proxy{cluster, rules};
  Client client = proxy.client(protocol);
  Client model = standalone.client(protocol);
};

std::vector<Command> choices_for(const std::string& key, std::mt19937& random) {
  const auto any = [&random](unsigned end) { return static_cast<int>(random() % end); };
  const int name = any(40);
  const std::string score = std::to_string(any(30) - 3) + (any(4) == 0 ? ".1" : "");
  if (key == "hash") {
    return {command("HSET", key, name, any(9)),
            command("HDEL", key, name),
            command("HDEL", key, any(40)),
            command("HGET", key, name),
            command("HINCRBY", key, name, 1),
            command("HSETNX", key, name, "x"),
            command("HMGET", key, name, any(40)),
            command("HLEN", key),
            command("HSET", key, name, 1, any(40), 2)};
  }
  if (key == "set")
    return {command("SADD", key, name), command("SREM", key, name), command("SISMEMBER", key, name)};
  if (key == "zset") {
    return {command("ZADD", key, score, name),
            command("ZADD", key, score, any(40), any(9), any(40)),
            command("ZADD", key, "GT", score, name),
            command("ZINCRBY", key, score, name),
            command("ZREM", key, name),
            command("ZPOPMIN", key),
            command("ZPOPMAX", key, any(3)),
            command("ZSCORE", key, name),
            command("ZREMRANGEBYSCORE", key, any(2) == 0 ? "0" : "-inf",
                    (any(2) == 0 ? "(" : "") + std::to_string(any(5))),
            command("ZADD", key, "x", name),
            command("ZCARD", key),
            command("ZREVRANK", key, name),
            command("ZRANK", key, name)};
  }
  if (key == "list") {
    return {command("LPUSH", key, name, "b", "c"),
            command("RPUSHX", key, name),
            command("RPOP", key),
            command("LPOP", key),
            command("RPOP", key, any(4)),
            command("LLEN", key),
            command("LINDEX", key, name),
            command("LTRIM", key, any(2), any(8) == 0 ? 20 : -1 - any(2))};
  }
  if (key == "string") {
    return {command("APPEND", key, std::string(any(700), 'a')),
            command("APPEND", key, name),
            command("GETRANGE", key, -9, -1),
            command("STRLEN", key),
            command("BITCOUNT", key),
            command("GETBIT", key, any(30000)),
            command("SET", key, std::string(1500 + name, 'b')),
            command("SETEX", key, 500, std::string(2000, 'c')),
            command("SET", key, "short", "NX")};
  }
  return {command("HSET", key, "f", name),
          command("SET", key, name),
          command("GET", key),
          command("DEL", key),
          command("INCRBY", key, any(2) == 0 ? "9007199254740993" : "-7"),
          command("DECR", key),
          command("SETEX", key, 500, name),
          command("SET", key, "x"),
          command("TYPE", key),
          command("SADD", key, 1),
          command("PERSIST", key)};
}

TEST_CASE("bursts: random pipelines get Redis's replies, and leave its TTL") {
  Lab lab{GENERATE(2, 3)};
  std::mt19937 random{static_cast<unsigned>(lab.protocol)};
  for (const std::string key : {"hash", "set", "zset", "list", "string", "small", "packed"}) {
    for (int round = 0; round < 24; ++round) {
      // The smallest ones end on the way.
      if (round % 3 == 0 && key != "small" && key != "packed") lab.split(key, round % 2 == 0 ? 40 : 2);
      std::vector<Command> commands;
      for (std::size_t left = 2 + random() % 30; left > 0; --left) {
        const std::vector<Command> choices = choices_for(key, random);
        commands.push_back(choices[random() % choices.size()]);
        if (random() % 6 == 0) commands.push_back(command("EXPIRE", key, random() % 4 == 0 ? 300 : 100));
        if (random() % 20 == 0) commands.push_back(command("EXPIRE", key, 700, "NX"));
      }
      lab.check(commands);
      CAPTURE(commands);
      const auto hundreds = [&key](Client& client) { return (client("TTL", key).integer() + 50) / 100; };
      REQUIRE(hundreds(lab.client) == hundreds(lab.model));
    }
  }
}

TEST_CASE("bursts: a key that a pipeline empties and fills again loses its TTL") {
  Lab lab;
  lab.split("hash", 3);
  lab.check({{"EXPIRE", "hash", "100"},
             {"HDEL", "hash", "0"},
             {"HDEL", "hash", "1"},
             {"EXPIRE", "hash", "100"},
             {"HDEL", "hash", "2"},
             {"EXPIRE", "hash", "100"},
             {"HSET", "hash", "3", "v"},
             {"TTL", "hash"}});
}

TEST_CASE("bursts: a key that another proxy has deleted gets its TTL after its first write") {
  Lab lab;
  const Keyfan other(lab.cluster, rules);
  lab.split("hash", 40);
  CHECK(other.client()("DEL", "hash") == 1);
  lab.model("DEL", "hash");
  lab.check({{"HDEL", "hash", "1"},
             {"EXPIRE", "hash", "500"},
             {"HSET", "hash", "1", "v"},
             {"EXPIRE", "hash", "100"}});
  CHECK(lab.client("TTL", "hash").integer() > 0);
}

TEST_CASE("bursts: a pipeline shares its scripts, its locks and its changes of the descriptor") {
  Lab lab;
  const auto repeated = [](const Command& first, const Command& second) {
    std::vector<Command> commands;
    for (int i = 0; i < 8; ++i) commands.insert(commands.end(), {first, second});
    return commands;
  };
  for (const std::string key : {"hash", "zset", "list", "string"}) lab.split(key, 40);
  lab.check({{"EXPIRE", "hash", "900"}});
  CHECK(lab.cost_of(repeated(command("HSET", "hash", 1, 1), command("EXPIRE", "hash", 900)), "xadd") <= 3);
  CHECK(lab.cost_of(repeated(command("APPEND", "string", "a"), command("APPEND", "string", "b")), "xadd") <=
        4);
  CHECK(lab.cost_of(repeated(command("ZADD", "zset", 50, "m"), command("ZPOPMIN", "zset")),
                    "zrangebyscore") <= 6);
  CHECK(lab.cost_of(repeated(command("LPUSH", "list", 1), command("LPOP", "list")), "zscore") < 16);
}

TEST_CASE("bursts: short APPENDs to a plain string are native, and have it split once it is long") {
  Lab lab;
  const std::vector<Command> appends(30, command("APPEND", "string", "0123456789"));
  CHECK(lab.cost_of(appends, "strlen") < 15);
  for (int i = 0; i < 6; ++i) lab.check(appends);
  wait_until("it is split", [&] { return stored_parts(lab.cluster).size() == 3; });
  lab.check({{"GET", "string"}});
}

TEST_CASE("bursts: a first TTL is set once, and only after the write before it") {
  Lab lab;
  lab.split("list", 40);
  lab.split("hash", 40);
  CHECK(lab.cost_of({{"RPUSH", "list", "x"}, {"EXPIRE", "list", "900"}}, "pexpireat") == 1);
  CHECK(lab.cost_of({{"HSET", "hash", "1", "x", "2", "y"}, {"EXPIRE", "hash", "900"}}, "pexpireat") == 1);
}

TEST_CASE("bursts: no refresh of a TTL comes before a write that it follows") {
  Lab lab;
  lab.split("hash", 40);
  lab.check({{"EXPIRE", "hash", "900"}});
  Redis& home = lab.cluster.owner("hash");
  const std::vector<std::string> buckets = stored_parts(lab.cluster, "hash");
  const auto far = std::ranges::find_if(
      buckets, [&](const std::string& name) { return &lab.cluster.owner(name) != &home; });
  REQUIRE(far != buckets.end());
  Redis& node = lab.cluster.owner(*far);
  const std::string field = node("HKEYS", *far).strings().at(0);
  const Reply expiry = home("PEXPIRETIME", "hash");
  node.must("CLIENT", "PAUSE", 600'000, "WRITE");
  const Command write{"HSET", "hash", field, "v"};
  const Command refresh{"PEXPIRE", "hash", "900500"};
  auto replies = std::async(std::launch::async, [&] {
    return lab.client.pipeline({{"HDEL", "hash", "absent"}, write, refresh, write, refresh});
  });
  wait_until("a write waits", [&] { return node.stat("blocked_clients") > 0; });
  CHECK(home("PEXPIRETIME", "hash") == expiry);
  node.must("CLIENT", "UNPAUSE");
  const std::vector<Reply> all = replies.get();
  for (std::size_t i = 0; i < all.size(); ++i) CHECK(all[i] == (i == 2 || i == 4 ? 1 : 0));
  CHECK(home("PEXPIRETIME", "hash").integer() >= expiry.integer() + 500);
}

TEST_CASE("bursts: a refresh finds a key absent that its pipeline has emptied") {
  Lab lab;
  for (const auto& [key, pop, add] : {std::tuple{"zset", "ZPOPMIN", command("ZADD", "zset", 1, "m")},
                                      {"list", "RPOP", command("LPUSH", "list", "m")}}) {
    lab.split(key, 2);
    const Command refresh{"EXPIRE", key, "100"};
    lab.check({refresh});
    lab.check({{pop, key}, refresh, {pop, key}, refresh, add, {"TTL", key}, refresh});
    lab.split(key, 2);
    lab.check({refresh});
    lab.check({{pop, key}, refresh, {pop, key}, refresh, add, refresh, {"TTL", key}});
  }
  const Command refresh{"EXPIRE", "zset", "100"};
  lab.split("zset", 2);
  lab.check({refresh});
  lab.check({refresh, {"ZREMRANGEBYSCORE", "zset", "0", "8"}, refresh});
}

TEST_CASE("bursts: a refresh finds the key that a later write has found") {
  Lab lab;
  lab.split("hash", 40);
  const Command refresh{"EXPIRE", "hash", "900"};
  lab.check({refresh});
  // The writes have run, and the key is deleted before the last refresh.
  Redis& home = lab.cluster.owner("hash");
  const Keyfan other(lab.cluster, rules);
  const std::vector<std::string> buckets = stored_parts(lab.cluster, "hash");
  const auto far = std::ranges::find_if(
      buckets, [&](const std::string& name) { return &lab.cluster.owner(name) != &home; });
  REQUIRE(far != buckets.end());
  Redis& node = lab.cluster.owner(*far);
  const Command write{"HSET", "hash", node("HKEYS", *far).strings().at(0), "v"};
  node.must("CLIENT", "PAUSE", 600'000, "WRITE");
  auto replies = std::async(std::launch::async, [&] {
    return lab.client.pipeline({refresh, write, refresh});
  });
  wait_until("the write waits", [&] { return node.stat("blocked_clients") > 0; });
  Client deleter = other.client();
  deleter.send("DEL", "hash");
  wait_until("the deletion waits behind it", [&] { return node.stat("blocked_clients") > 1; });
  node.must("CLIENT", "UNPAUSE");
  CHECK(deleter.read() == 1);
  const std::vector<Reply> all = replies.get();
  CHECK(all[0] == 1);
  CHECK(all[1] == 0);
  CHECK(all[2] == 0);
}

TEST_CASE("bursts: a pop that waits for a migration holds up no write to another bucket") {
  Lab lab;
  lab.split("zset", 40);
  const std::string bucket = stored_parts(lab.cluster, "zset")[0];
  const std::vector<std::string> members = lab.cluster.direct("ZRANGE", bucket, 0, -1).strings();
  int other = 1;
  while (std::ranges::count(members, std::to_string(other)) > 0) ++other;
  SlotMove move =
      lab.cluster.begin_move(lab.cluster.slot_of(bucket), lab.cluster.other_than(lab.cluster.owner(bucket)));
  Client popper = lab.proxy.client();
  const std::int64_t before = lab.cluster.calls("rename");
  popper.send("ZPOPMIN", "zset");
  wait_until("it has tried twice", [&] { return lab.cluster.calls("rename") > before + 4; });
  CHECK(lab.client("ZADD", "zset", 99, other) == 0);
  move.move_key(bucket);
  move.finish();
  CHECK(popper.read() == array("0", "0"));
}

TEST_CASE("bursts: reads that find a lease run out share its renewal") {
  Lab lab;
  lab.split("hash", 40);
  const std::vector<Command> reads(16, command("HMGET", "hash", 1, 2, 3));
  std::int64_t looks = 0;
  wait_until("the lease is renewed", [&] { return (looks = lab.cost_of(reads, "pexpiretime")) > 0; });
  CHECK(looks < 8);
}

TEST_CASE("bursts: a crowd on one key gets no error, and each its own reply") {
  Lab lab;
  const Keyfan other(lab.cluster, rules);
  constexpr int size = 200;
  for (const std::string key : {"hash", "zset", "list", "string"}) lab.split(key, size + 1);
  std::vector<Client> crowd;
  crowd.reserve(size);
  for (int i = 0; i < size; ++i) crowd.push_back((i % 2 == 0 ? lab.proxy : other).client());
  const auto distinct_replies = [&](const Command& words) {
    for (Client& client : crowd) client.send(words);
    std::set<std::string> replies;
    for (Client& client : crowd) {
      const Reply reply = client.read();
      REQUIRE_FALSE(reply.is_error());
      replies.insert(Catch::Detail::stringify(reply));
    }
    return replies.size();
  };
  CHECK(distinct_replies(command("EXPIRE", "hash", 900)) == 1);
  CHECK(distinct_replies(command("APPEND", "string", "abc")) == size);
  CHECK(lab.client("STRLEN", "string") == 3000 + 3 * size);
  CHECK(distinct_replies(command("SET", "string", std::string(5000, 'x'))) == 1);
  CHECK(distinct_replies(command("RPOP", "list")) == size);
  CHECK(lab.client("LRANGE", "list", 0, -1) == array("0"));
  CHECK(distinct_replies(command("ZPOPMAX", "zset")) == size);
  CHECK(lab.client("ZRANGE", "zset", 0, -1) == array("0"));
}

TEST_CASE("bursts: a full node refuses a round's pushes, and serves its pops") {
  Lab lab;
  lab.split("list", 12);
  lab.cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  const std::vector<Reply> replies =
      lab.client.pipeline({{"LPOP", "list"}, {"LPUSH", "list", "x"}, {"LPOP", "list"}, {"LLEN", "list"}});
  CHECK(replies[0] == "0");
  CHECK(replies[1].is_error("OOM"));
  CHECK(replies[2] == "1");
  CHECK(replies[3] == 10);
}

TEST_CASE("bursts: ranks are right within short and long runs of equal scores") {
  Lab lab{GENERATE(2, 3)};
  lab.split("zset", 1);
  const auto member = [](int i) { return "m\xe9" + std::to_string(i); };
  Command add{"ZADD", "zset", "inf", member(301), "-inf", member(308)};
  for (int i = 0; i < 300; ++i)
    add.insert(add.end(), {std::to_string(i < 200 ? 5 : i % 10) + ".1", member(i)});
  lab.check({add});
  std::vector<Command> reads;
  for (int i = 0; i < 330; i += 7) {
    for (const std::string name : {"ZRANK", "ZREVRANK", "ZSCORE"}) reads.push_back({name, "zset", member(i)});
    if (i % 2 == 0) reads.push_back({"ZCARD", "zset"});
  }
  for (const Command& read : reads) lab.check({read});
  CHECK(lab.cost_of(reads, "zrangebyscore") < 30);
}

TEST_CASE("bursts: reads of a key's TTL, type and existence run beside those of its elements") {
  Lab lab;
  lab.split("hash", 20);
  lab.check({{"HSET", "hash", "a", "1"}, {"PEXPIREAT", "hash", "99999999999000"}});
  std::vector<Command> reads;
  for (int i = 0; i < 50; ++i) {
    reads.push_back({"HGET", "hash", "a"});
    for (const std::string name : {"EXPIRETIME", "TYPE", "EXISTS"}) reads.push_back({name, "hash"});
  }
  lab.check(reads);
  const std::int64_t before = lab.cluster.stat("total_reads_processed");
  lab.check(reads);
  CHECK(lab.cluster.stat("total_reads_processed") - before < 100);
}

TEST_CASE("bursts: a key that expires amid pipelined reads stays gone") {
  Lab lab;
  std::vector<Command> reads;
  for (int i = 0; i < 8; ++i) reads.insert(reads.end(), {{"HLEN", "hash"}, {"EXISTS", "hash"}});
  for (int round = 0; round < 15; ++round) {
    lab.split("hash", 20);
    lab.client("PEXPIREAT", "hash", std::stoll(lab.cluster.node(0)("TIME")[0].text) * 1000 + 1200);
    bool is_gone = false;
    while (!is_gone) {
      for (const Reply& reply : lab.client.pipeline(reads)) {
        if (is_gone) REQUIRE(reply == 0);
        is_gone = reply == 0;
      }
    }
  }
}

TEST_CASE("bursts: no pipelined read misses a write that an earlier one shows") {
  Lab lab;
  const std::string key = GENERATE("hash", "zset", "list");
  lab.split(key, 40);
  // Each read gives a number that only grows, and its offset makes that the number of writes so far.
  std::vector<std::pair<Command, int>> kinds;
  if (key == "hash") {
    lab.client("HSET", key, "a", 0, "b", 0, "c", 0);
    kinds = {{{"HMGET", key, "a", "b", "c"}, 0}, {{"HGET", key, "a"}, 0}};
  } else if (key == "zset") {
    lab.client("ZADD", key, 100, "a");
    kinds = {{{"ZREVRANK", key, "a"}, 0}, {{"ZCARD", key}, 41}};
  } else {
    lab.client("RPUSH", key, 0);
    kinds = {{{"LINDEX", key, "-1"}, 0}, {{"LLEN", key}, 41}};
  }
  const Keyfan other(lab.cluster, rules);
  std::future<void> writing = std::async(std::launch::async, [&] {
    Client writer = other.client();
    for (int n = 1; n <= 300; ++n) {
      if (key == "hash") writer("HSET", key, "a", n, "b", n, "c", n);
      if (key == "zset") writer("ZADD", key, 100 + n, "new" + std::to_string(n));
      if (key == "list") writer("RPUSH", key, n);
    }
  });
  std::mt19937 random{1};
  std::int64_t latest = 0;
  for (bool is_last = false; !is_last;) {
    is_last = writing.wait_for(0s) == std::future_status::ready;
    std::vector<Command> reads;
    std::vector<int> offsets;
    for (int i = 0; i < 12; ++i) {
      const auto& [read, offset] = kinds[random() % 2];
      reads.push_back(read);
      offsets.push_back(offset);
    }
    const std::vector<Reply> replies = lab.client.pipeline(reads);
    CAPTURE(reads, replies);
    for (std::size_t i = 0; i < replies.size(); ++i) {
      const Reply& value = reads[i][0] == "HMGET" ? replies[i][0] : replies[i];
      const bool is_text = key == "hash" || reads[i][0] == "LINDEX";
      const std::int64_t writes = (is_text ? std::stoll(value.text) : value.integer()) - offsets[i];
      REQUIRE(writes >= std::exchange(latest, writes));
    }
  }
  writing.get();
  CHECK(latest == 300);
}

}  // namespace
}  // namespace keyfan::test
