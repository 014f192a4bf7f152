#include <algorithm>
#include <atomic>
#include <catch2/catch.hpp>
#include <future>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;

constexpr std::string_view rules = R"(
cluster:
  timeout: 20s
rules:
  - {name: small, match: 'f:*', strategy: sharded_bloom, shards: 16, part_size: 4096}
  - {name: usual, match: 'big:*', strategy: sharded_bloom, shards: 1024}
  - {name: cached, match: 'e:*', strategy: sharded_bloom, shards: 16, part_size: 4096, evictable: true}
)";

Command items(const std::string& prefix, int count) {
  Command words;
  for (int i = 0; i < count; ++i) words.push_back(prefix + std::to_string(i));
  return words;
}

/// How many of the answers are yes.
std::int64_t yeses(const Reply& reply) {
  std::int64_t count = 0;
  for (std::size_t i = 0; i < reply.size(); ++i) count += reply[i].integer();
  return count;
}

struct Lab {
  /// The shards that hold data, which leaves out fences.
  std::vector<std::string> shards() {
    std::vector<std::string> names = cluster.keys("keyfan:[0-9]*");
    std::erase_if(names, [&](const std::string& name) { return cluster.direct("TYPE", name) != "string"; });
    return names;
  }

  /// A shard is noted in the background.
  void wait_for_descriptor(const std::string& key, const std::string& text) {
    wait_until("the descriptor has " + text,
               [&] { return cluster.direct("XRANGE", key, "-", "+")[0][1][1].contains(text); });
  }

  Cluster cluster;
  Keyfan proxy{cluster, rules};
  Client client = proxy.client();
};

TEST_CASE_METHOD(Lab, "bloom: bad arguments get RedisBloom's errors or a refusal, and create nothing") {
  const std::string rate_range = "ERR error rate must be in the range (0.000000, 1.000000)";
  const std::string capacity_range = "ERR capacity must be in the range [1, 1073741824]";
  const auto arity = [](const std::string& name) {
    return "ERR wrong number of arguments for '" + name + "' command";
  };
  const std::vector<std::pair<Command, std::string>> mistakes{
      {{"BF.RESERVE", "0.01"}, arity("bf.reserve")},
      {{"BF.RESERVE", "0.01", "9", "a", "b", "c", "d"}, arity("bf.reserve")},
      {{"BF.RESERVE", "nan", "9"}, "ERR bad error rate"},
      {{"BF.RESERVE", "0", "9"}, rate_range},
      {{"BF.RESERVE", "1", "9"}, rate_range},
      {{"BF.RESERVE", "inf", "9"}, rate_range},
      {{"BF.RESERVE", "0.01", "18446744073709551616"}, "ERR bad capacity"},
      {{"BF.RESERVE", "0.01", "0"}, capacity_range},
      {{"BF.RESERVE", "0.01", "9223372036854775807"}, capacity_range},
      {{"BF.RESERVE", "0.01", "9", "EXPANSION"}, "ERR no expansion"},
      {{"BF.RESERVE", "0.01", "9", "EXPANSION", "x"}, "ERR bad expansion"},
      {{"BF.RESERVE", "0.01", "9", "EXPANSION", "-1"}, "ERR expansion must be in the range [0, 32768]"},
      {{"BF.RESERVE", "0.01", "9", "NONSCALING", "EXPANSION", "2"}, "Nonscaling filters cannot expand"},
      {{"BF.ADD"}, arity("bf.add")},
      {{"BF.ADD", "a", "b"}, arity("bf.add")},
      {{"BF.EXISTS", "a", "b"}, arity("bf.exists")},
      {{"BF.MADD"}, arity("bf.madd")},
      {{"BF.MEXISTS"}, arity("bf.mexists")},
      {{"BF.CARD", "a"}, arity("bf.card")},
      {{"BF.INFO", "size", "items"}, arity("bf.info")},
      {{"BF.INFO", "nonsense"}, "ERR not found"},
      {{"BF.INSERT", "NOCREATE", "ITEMS"}, arity("bf.insert")},
      {{"BF.INSERT", "NOCREATE", "CAPACITY"}, arity("bf.insert")},
      {{"BF.INSERT", "", "ITEMS", "a"}, "Unknown argument received"},
      {{"BF.INSERT", "CAPACITY", "0.3"}, "Bad capacity"},
      {{"BF.INSERT", "ERROR", "big"}, "Bad error rate"},
      {{"BF.INSERT", "EXPANSION", "-1", "ITEMS", "a"}, "Bad expansion"},
      {{"BF.INSERT", "EXPANSION", "2", "NOCREATE", "ITEMS", "a"}, "ERR not found"},
  };
  const auto on_key = [&](Command words) {
    words.insert(words.begin() + 1, "f:k");
    return client(words);
  };
  for (const auto& [words, message] : mistakes) {
    CAPTURE(words);
    CHECK(on_key(words) == error(message));
  }
  for (const Command& words : {command("BF.RESERVE", "5e-324", 9), command("BF.RESERVE", "0.01", 1 << 30),
                               command("BF.INSERT", "ERROR", "1e-30", "ITEMS", "a")}) {
    CHECK(on_key(words).is_error("ERR could not create filter \"f:k\": under rule \"small\""));
  }
  for (const Command& words :
       {command("BF.SCANDUMP", 0), command("BF.LOADCHUNK", 1, "x"), command("BF.DEBUG")}) {
    CHECK(on_key(words).is_error("ERR keyfan refuses " + words[0] + " on keys under rule \"small\""));
  }
  CHECK(client("EXISTS", "f:k") == 0);
  CHECK(shards().empty());

  // The largest filter costs nothing until it has items.
  CHECK(client("BF.RESERVE", "big:k", "1e-9", 1 << 30) == "OK");
  CHECK(client("BF.INFO", "big:k", "CAPACITY") == array(1 << 30));
  CHECK(client("BF.INFO", "big:k", "nonsense") == error("Invalid information value"));
  CHECK(shards().empty());
}

TEST_CASE_METHOD(Lab, "bloom: shards are stored as documented, whole, spread, and cost one command an item") {
  CHECK(client("BF.ADD", "f:k", "foo") == 1);
  REQUIRE(shards().size() == 1);
  const std::string shard = shards()[0];
  CHECK_THAT(shard, Catch::EndsWith(":1"));
  CHECK(cluster.direct("STRLEN", shard) == 4084);
  CHECK(cluster.direct("BITCOUNT", shard) == 15);
  for (const int bit :
       {26198, 24713, 7702, 20351, 3090, 15898, 18181, 21518, 23202, 716, 24542, 28425, 32332, 32639, 32671})
    CHECK(cluster.direct("GETBIT", shard, bit) == 1);
  wait_for_descriptor("f:k", "2 stable bloom/");
  wait_for_descriptor("f:k", ":2:4096:2000;16:4080:13:27844:1991 ");

  CHECK(yeses(client("BF.MADD", "f:k", items("in", 3000))) == 3000);
  CHECK(client("BF.CARD", "f:k") == 3001);
  wait_for_descriptor("f:k", ":ffff;");
  CHECK(shards().size() == 16);
  for (Redis* node : cluster.primaries()) CHECK(node->keys("keyfan:[0-9]*").size() >= 4);

  std::vector<Command> singles;
  for (const std::string& item : items("more", 1000)) {
    singles.push_back({"BF.ADD", "f:k", item});
    singles.push_back({"BF.EXISTS", "f:k", item});
  }
  cluster.on_primaries("CONFIG", "RESETSTAT");
  CHECK(std::ranges::count(client.pipeline(singles), Reply{Reply::Type::integer, "1", {}}) == 2000);
  // An item that renews the lease goes by the script's hash, and again if the node lacks that.
  const std::int64_t scripts = cluster.calls("eval") + cluster.calls("evalsha");
  CHECK(scripts >= 1000);
  CHECK(scripts < 1050);
  // Beside the lookups, each script reads a bit or two.
  CHECK(cluster.calls("bitfield_ro") < 2500);
  // What is left are renewals of the lease.
  CHECK(cluster.calls("type") < 200);

  CHECK(client("DEL", "f:k") == 1);
  CHECK(yeses(client("BF.MADD", "big:k", items("in", 5))) == 5);
  CHECK(shards().size() == 5);
  for (const std::string& name : shards()) {
    CHECK(cluster.direct("STRLEN", name) == (512 << 10) - 12);
    CHECK(cluster.owner(name)("MEMORY", "USAGE", name).integer() < 513 << 10);
  }
}

TEST_CASE_METHOD(Lab, "bloom: COMMAND, MULTI, SCAN, explain and check know of filters") {
  for (const int protocol : {2, 3}) {
    Client own = proxy.client(protocol);
    const Reply entries = own("COMMAND", "INFO", "BF.MADD", "sadd", "nonsense");
    CHECK(entries[0][0] == "bf.madd");
    for (const int field : {1, 3, 4, 5, 7, 9}) CHECK(entries[0][field] == entries[1][field]);
    for (const int field : {2, 3, 4, 5}) CHECK(entries[0][8][0][field] == entries[1][8][0][field]);
    CHECK(entries[2] == nil);
    const Reply all = own("COMMAND");
    CHECK(std::ranges::count(all.elements, entries[0]) == 1);
    CHECK(own("COMMAND", "COUNT") == static_cast<std::int64_t>(all.size()));
    CHECK_THAT(own("COMMAND", "LIST").strings(), Catch::VectorContains(std::string{"bf.exists"}));
    const Reply docs = own("COMMAND", "DOCS", "sadd", "nonsense", "BF.ADD");
    REQUIRE(docs.size() == 4);
    CHECK(docs[2] == "bf.add");
    CHECK(docs[3].pairs().at("group") == "module");
    CHECK(own("COMMAND", "DOCS").size() == 2 * all.size());
    CHECK(own("COMMAND", "GETKEYS", "bf.add", "f:k", "a") == array("f:k"));
    CHECK(own("COMMAND", "GETKEYS", "bf.add", "f:k") == cluster.node(0)("COMMAND", "GETKEYS", "sadd", "f:k"));
  }

  const Reply unknown = cluster.node(0)("BF.ADD", "plain", "a");
  CHECK(client("BF.ADD", "plain", "a") == unknown);
  CHECK(client("MULTI") == "OK");
  CHECK(client("BF.ADD", "plain", "a") == unknown);
  CHECK(client("EXEC").is_error("EXECABORT"));
  CHECK(client("MULTI") == "OK");
  CHECK(client("BF.ADD", "f:k", "a").contains("relaxed"));
  CHECK(client("EXEC").is_error("EXECABORT"));
  const Keyfan relaxed{cluster, "transactions: relaxed" + std::string{rules}};
  const auto replies = relaxed.client().pipeline({{"MULTI"},
                                                  {"BF.ADD", "f:k", "a"},
                                                  {"BF.MEXISTS", "f:k", "a", "b"},
                                                  {"EXPIRE", "f:k", "1000"},
                                                  {"EXEC"}});
  CHECK(replies.back() == array(1, array(1, 0), 1));
  CHECK(client.scan({"SCAN"}, {"TYPE", "MBbloom--"}) == Command{"f:k"});

  CHECK_THAT(proxy.run("check").out, Contains("capacity 228996377 items in 511.99 MiB, in 1024 parts"));
  const std::string stored = proxy.run("explain", {"BF.EXISTS", "f:k", "foo"}).out;
  CHECK_THAT(stored, Contains("capacity 27844 items in 63.81 KiB") && Contains("1 stored key\n"));
  CHECK(stored.find("stored:") == stored.rfind("stored:"));
  CHECK_THAT(proxy.run("explain", {"BF.RESERVE", "f:new", "0.01", "5000"}).out,
             Contains("capacity 5000 items") && Contains("expansion 2; error rate at most 1%"));

  CHECK(client("PEXPIRE", "f:k", 50) == 1);
  wait_until("the filter has expired", [&] { return client("BF.EXISTS", "f:k", "a") == 0; });
  CHECK(client("BF.ADD", "f:k", "a") == 1);
  CHECK(client("TTL", "f:k") == -1);
}

TEST_CASE_METHOD(Lab, "bloom: no acknowledged item is lost to a first use, a DEL or a killed proxy") {
  Keyfan other{cluster, rules};
  const auto on_four_clients = [&](const auto& work) {
    std::vector<std::future<void>> runs;
    runs.reserve(4);
    for (int number = 0; number < 4; ++number) {
      runs.push_back(std::async(std::launch::async, [&, number] {
        Client own = (number % 2 == 0 ? proxy : other).client();
        work(own, std::to_string(number));
      }));
    }
    return runs;
  };

  // All create each filter and its shards at once, and exactly one is the first to add an item.
  std::atomic<std::int64_t> added = 0;
  const auto race = [&](Client& own, const std::string& name) {
    for (const std::string& key : items("f:", 8))
      added += yeses(own("BF.MADD", key, items(name + "-", 40), items("shared", 40)));
  };
  for (auto& run : on_four_clients(race)) run.get();
  CHECK(added.load() == 8 * 5 * 40);
  for (const std::string& key : items("f:", 8)) {
    for (const char* prefix : {"0-", "1-", "2-", "3-", "shared"})
      CHECK(yeses(client("BF.MEXISTS", key, items(prefix, 40))) == 40);
  }
  CHECK(shards().size() <= 8 * 16);

  // Every add that starts after the last DEL stays, whatever lease its proxy had.
  std::atomic<bool> deleting = true;
  const auto add = [&](Client& own, const std::string& name) {
    for (int i = 0; deleting; ++i) own("BF.ADD", "f:k", "old" + std::to_string(i % 100)).integer();
    for (const std::string& item : items(name + "-", 40)) own("BF.ADD", "f:k", item).integer();
  };
  auto runs = on_four_clients(add);
  for (int round = 0; round < 8; ++round) CHECK(wait_until([&] { return client("DEL", "f:k") == 1; }));
  deleting = false;
  for (auto& run : runs) run.get();
  for (const char* prefix : {"0-", "1-", "2-", "3-"})
    CHECK(yeses(client("BF.MEXISTS", "f:k", items(prefix, 40))) == 40);

  // The proxy dies among the first writes to new shards.
  Client doomed = other.client();
  for (const std::string& item : items("in", 200)) doomed.send("BF.ADD", "f:crash", item);
  for (int i = 0; i < 5; ++i) CHECK(doomed.read() == 1);
  other.kill();
  CHECK(yeses(client("BF.MEXISTS", "f:crash", items("in", 5))) == 5);
  client("BF.MADD", "f:crash", items("in", 200));
  CHECK(yeses(client("BF.MEXISTS", "f:crash", items("in", 200))) == 200);
}

TEST_CASE_METHOD(Lab, "bloom: a full cluster changes nothing, and a lost shard makes the key a miss") {
  CHECK(client("BF.ADD", "f:k", "foo") == 1);
  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  for (const Command& words :
       {command("BF.ADD", "f:k", "foo"), command("BF.ADD", "f:k", ""), command("BF.MADD", "f:new", "a", "b"),
        command("BF.RESERVE", "f:new", "0.01", 9)})
    CHECK(client(words).is_error("OOM "));
  CHECK(client("BF.MEXISTS", "f:k", "foo", "") == array(1, 0));
  CHECK(client("BF.CARD", "f:k") == 1);
  CHECK(client("EXISTS", "f:new") == 0);
  CHECK(shards().size() == 1);
  CHECK(client("DEL", "f:k") == 1);
  CHECK(shards().empty());

  CHECK(client("BF.ADD", "f:k", "foo").is_error("OOM "));
  cluster.on_primaries("CONFIG", "SET", "maxmemory", "1gb");
  CHECK(client("BF.ADD", "f:k", "foo") == 1);
  cluster.on_primaries("CONFIG", "SET", "maxmemory-policy", "allkeys-lru");
  wait_until("the policy is noticed", [&] { return client("BF.ADD", "f:k", "foo") != 0; });
  CHECK(client("BF.ADD", "f:k", "foo").is_error("ERR keyfan refuses BF.ADD on keys under rule \"small\""));
  CHECK(client("BF.RESERVE", "f:new", "0.01", 9).contains("evictable: true"));
  CHECK_THAT(proxy.log(), Contains("allkeys-*"));
  CHECK(client("BF.EXISTS", "f:k", "foo") == 1);
  CHECK(client("DEL", "f:k") == 1);

  const std::vector<std::pair<Command, int>> first_touches{
      {{"BF.EXISTS", "e:k", "foo"}, 0}, {{"BF.CARD", "e:k"}, 0}, {{"BF.ADD", "e:k", "foo"}, 1}};
  for (const auto& [words, answer] : first_touches) {
    CAPTURE(words);
    CHECK(client("BF.MADD", "e:k", "foo", "") == array(1, 1));
    wait_for_descriptor("e:k", ":2010;");
    for (const std::string& name : shards()) {
      if (name.ends_with(":1")) cluster.direct("DEL", name);
    }
    CHECK(client(words) == answer);
    CHECK(client("BF.EXISTS", "e:k", "") == 0);
    CHECK(client("EXISTS", "e:k") == answer);
  }
  CHECK_THAT(proxy.log(), Contains("removed \"e:k\""));
}

TEST_CASE("bloom: a failover that drops an overwrite leaves the filter whole") {
  Cluster cluster{{.replicas_each = 1}};
  const Keyfan proxy{cluster,
                     "cluster:\n  timeout: 2s\nrules:\n"
                     "  - {name: f, match: 'f:*', strategy: sharded_bloom, shards: 16, part_size: 4096}\n"};
  Client client = proxy.client();
  const std::vector<std::string> keys{"f:{t}read", "f:{t}added", "f:{t}counted"};
  for (const std::string& key : keys) REQUIRE(yeses(client("BF.MADD", key, items("in", 50))) == 50);
  const Reply count = client("BF.CARD", keys[2]);
  Redis& primary = cluster.owner("{t}");
  Redis& replica = cluster.replica_of(primary);
  primary.must("SET", "{t}", "marker");
  REQUIRE(primary("WAIT", 1, 30000) == 1);
  // A paused replica applies nothing that its primary sends.
  replica.must("CLIENT", "PAUSE", 600'000, "WRITE");
  for (const std::string& key : keys) REQUIRE(client("SET", key, "new") == "OK");
  primary.kill();
  replica.must("CLUSTER", "FAILOVER", "TAKEOVER");
  replica.must("CLIENT", "UNPAUSE");
  wait_until("the proxy has found the new primary", [&] { return client("GET", "{t}") == "marker"; });

  CHECK(yeses(client("BF.MEXISTS", keys[0], items("in", 50))) == 50);
  CHECK(yeses(client("BF.MADD", keys[1], items("in", 60))) == 10);
  CHECK(client("BF.CARD", keys[2]) == count);
}

}  // namespace
}  // namespace keyfan::test
