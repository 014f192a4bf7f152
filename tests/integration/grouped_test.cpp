#include <catch2/catch.hpp>

#include "forms/grouped/place.hpp"
#include "integration/simulation/workloads.hpp"
#include "rules/record.hpp"
#include "support/keyfan.hpp"
#include "support/paths.hpp"

namespace keyfan::test {
namespace {

using namespace std::string_literals;
using Catch::Contains;
using Names = std::vector<std::string>;

const std::string attrs = "{name: attrs, match: 'user.*-*', strategy: grouped_strings}";

Names sorted(Names names) {
  std::ranges::sort(names);
  return names;
}

TEST_CASE("grouped: the stored format is pinned") {
  LiveRule rule;
  rule.number = 7;
  rule.layout.separator = "::";
  const auto place = grouped::place_of(rule, "a::b:::c");
  CHECK(place.object == "a::b:");
  CHECK(place.field == "c");
  CHECK(grouped::claim_of(rule, "0::f") == "keyfan:7:{0}:claim:0::f");
  CHECK(grouped::seal_of(rule, "{1}::f") == "keyfan:7:{1}:seal");

  rules::Record record;
  record.rules.push_back({1,
                          "g",
                          rules::RuleState::active,
                          2,
                          config::Strategy::grouped_strings,
                          {"*"},
                          {.separator = " \n\0%=\xff"s},
                          true});
  CHECK_THAT(record.text(), Catch::EndsWith(" match=* separator=%20%0a%00%25=%ff migrated=1\n"));
  CHECK(rules::Record::parse(record.text()).value == record);
}

TEST_CASE("grouped: a mover that stops at any step brings nothing back") {
  using namespace simulation;
  Redis redis;
  const Workload workload = grouped_workload();
  const Command write = GENERATE(Command{"DEL", the_key}, Command{"SET", the_key, "7"},
                                 Command{"INCR", the_key}, Command{"HDEL", "sim", "key"});
  const auto kind = GENERATE(Fate::Kind::stall_before, Fate::Kind::late, Fate::Kind::die_after);
  constexpr int steps = 7;
  for (int step = 0; step < steps; ++step) {
    INFO(write[0] << " at step " << step);
    World world{redis, workload.rule, 1};
    redis.must("SET", the_key, "6");
    Actor& mover = world.add("mover");
    Actor& proxy = world.add("proxy");
    int sent = 0;
    mover.fate = [&](const Command& /*words*/) { return sent++ == step ? Fate{kind, 60s} : Fate{}; };
    mover.engine.spawn(workload.move(world, mover));
    REQUIRE(world.run_until([&] { return sent > step; }));
    world.run_for(20ms);
    REQUIRE(proxy("GET", the_key).text == "6");
    if (write[0] == "HDEL") {
      REQUIRE(world.run(workload.move(world, proxy)));
      REQUIRE(redis.client()(write) == 1);
    } else {
      REQUIRE_FALSE(proxy(write).is_error());
    }
    world.drain();
    CHECK(proxy("GET", the_key).text == (write[0].ends_with("DEL") ? "" : "7"));
    CHECK(redis("EXISTS", the_key) == 0);
  }
}

io::Task<> increment(simulation::Actor& proxy) {
  Command words{"INCR", simulation::the_key};
  const resp::Value reply = co_await proxy.serve(std::move(words));
  CHECK_FALSE(reply.is_error());
  co_return {};
}

TEST_CASE("grouped: a proxy that takes the rule for announced loses no write") {
  using namespace simulation;
  Redis redis;
  const bool outlasts_seal = GENERATE(false, true);
  constexpr int steps = 5;
  for (int step = 0; step < steps; ++step) {
    INFO("step " << step);
    World world{redis, grouped_workload().rule, 1};
    redis.must("SET", the_key, "6");
    Actor& behind = world.add("behind");
    std::vector<LiveRule> announced{world.rule()};
    announced[0].active = false;
    behind.engine.use(std::make_shared<const RuleSet>(announced, std::vector<config::Rule>{}));
    int sent = 0;
    const Fate stall{Fate::Kind::stall_before, outlasts_seal ? 60s : 1s};
    behind.fate = [&](const Command& /*words*/) { return sent++ == step ? stall : Fate{}; };
    behind.engine.spawn(increment(behind));
    REQUIRE(world.run_until([&] { return sent > step; }));

    rules::Record record;
    record.add_new({world.rule()}, rules::RuleState::active);
    redis.must("SET", rules::record_key, record.text());
    Actor& ahead = world.add("ahead");
    REQUIRE(ahead("INCR", the_key).integer == 7);
    if (outlasts_seal) redis.must("DEL", grouped::seal_of(world.rule(), the_key));
    world.drain();
    CHECK(redis("HGET", "sim", "key") == "8");
    CHECK(redis("EXISTS", the_key) == 0);
  }
}

TEST_CASE("grouped: keys that were there before the rule") {
  Cluster cluster;
  const Keyfan proxy(cluster, "rules: [" + attrs + "]");
  Client client = proxy.client();
  cluster.direct("SET", "user.a-n", "9007199254740992");
  cluster.direct("SET", "user.a-both", "plain");
  cluster.direct("HSET", "user.a", "both", "field");
  cluster.direct("SET", "user.a-brief", "9007199254740992", "EX", 1000);
  cluster.direct("RPUSH", "user.a-list", "x");
  cluster.direct("SET", "user.s", "no hash");
  cluster.direct("SET", "user.s-f", "kept");
  cluster.direct("HSET", "user.t", "f", "v");
  cluster.direct("EXPIRE", "user.t", 1000);
  cluster.direct("SET", "user.t-g", "lasting");
  cluster.direct("SET", "user.b-c", "outer");
  cluster.direct("SET", "user.b-c-d", "inner");

  CHECK(client("MGET", "user.a-n", "user.a-both", "user.a-list", "user.s-f", "user.s-g") ==
        array("9007199254740992", "field", nil, "kept", nil));
  CHECK(client("INCR", "user.a-n") == 9007199254740993);
  CHECK(cluster.direct("HGET", "user.a", "n") == "9007199254740993");
  CHECK(client("DEL", "user.a-both") == 1);
  CHECK(client("EXISTS", "user.a-both") == 0);

  INFO("a key whose object is a grouped key too");
  CHECK(client("APPEND", "user.b-c-d", "!") == 6);
  CHECK(client("GETDEL", "user.b-c") == "outer");
  CHECK(client("DEL", "user.b-c") == 0);
  CHECK(client("HGET", "user.b-c", "d") == "inner!");

  INFO("a TTL or another type keeps a key plain, and so does an unfit object");
  CHECK(client("INCR", "user.a-brief") == 9007199254740993);
  CHECK(client("TTL", "user.t-f").integer() > 0);
  CHECK_THAT(client("SET", "user.s-f", "new").text, Contains("refuses SET") && Contains("\"attrs\""));
  CHECK_THAT(client("INCR", "user.s-g").text, Contains("refuses INCR") && Contains("another type"));
  const Outcome partly = proxy.run("migrate");
  CHECK(partly.status == 0);
  CHECK_THAT(partly.out, Contains("4 left plain") && Contains("not migrated"));
  CHECK_FALSE(cluster.direct("GET", "keyfan:record").contains("migrated"));
  CHECK(client("TTL", "user.a-brief").integer() > 0);
  CHECK(client("TTL", "user.t-g") == -1);
  CHECK(client("TYPE", "user.a-list") == "list");
  CHECK(client("LINDEX", "user.a-list", 0) == "x");
  CHECK(client("DEL", "user.a-list", "user.s-f") == 2);
  CHECK(client("PERSIST", "user.a-brief") == 1);
  CHECK(client("DECR", "user.a-brief") == 9007199254740992);
  CHECK(cluster.keys("user.*-*") == Names{"user.b-c", "user.t-g"});

  for (const Command& words : std::vector<Command>{{"EXPIRE", "user.z-z", "9"},
                                                   {"SET", "user.z-z", "v", "ex\0"s, "9"},
                                                   {"GETEX", "user.z-z", "PX", "9"},
                                                   {"RPUSH", "user.z-z", "v"},
                                                   {"HGET", "user.z-z", "f"},
                                                   {"DUMP", "user.a-n"},
                                                   {"MSETNX", "user.y-y", "v", "user.z-z", "v"},
                                                   {"EVAL", "return 1", "1", "user.z-z"}}) {
    CHECK_THAT(client(words).text, Contains("refuses " + words[0]) && Contains("\"attrs\""));
  }
  CHECK(client("EXISTS", "user.z-z", "user.z") == 0);
}

TEST_CASE("grouped: once migrated, an access is one command") {
  Cluster cluster;
  const Keyfan proxy(cluster,
                     "rules: [{name: attrs, match: 'user.*', strategy: grouped_strings, separator: '/'}]");
  Client client = proxy.client();
  REQUIRE(proxy.run("migrate").status == 0);
  wait_until("the proxy has heard", [&] {
    const std::int64_t looks = cluster.calls("type");
    return client("GET", "user.a/x").is_nil() && cluster.calls("type") == looks;
  });

  const std::int64_t gets = cluster.calls("hget");
  const auto replies = client.pipeline({{"MSET", "user.a/x", "ohmytext", "user.a/n", "1"},
                                        {"APPEND", "user.a/s", "mynewtext"},
                                        {"HGET", "user.a", "s"},
                                        {"INCR", "user.a/n"},
                                        {"MGET", "user.a/n", "user.a/none", "user.a/x"}});
  CHECK(replies[2] == "mynewtext");
  CHECK(replies[4] == array("2", nil, "ohmytext"));
  CHECK(cluster.calls("hmset") == 1);
  CHECK(cluster.calls("hincrby") == 1);
  CHECK(cluster.calls("hmget") == 1);
  CHECK(cluster.calls("hget") == gets + 2);
  CHECK(client("LCS", "user.a/x", "user.a/s") == "mytext");
  CHECK(client("MSETNX", "user.a/new", "v", "user.a/n", "v") == 0);
  CHECK(client("MSETNX", "user.b/p", "1", "user.b/q", "2") == 1);
  CHECK(client("SETEX", "user.whole", 1000, "v") == "OK");
  CHECK_THAT(proxy.run("explain", {"GET", "user.a/n"}).out,
             Contains("field \"n\" of the hash \"user.a\"") && Contains(", migrated"));

  INFO("both views are listed, but no field that no key leads to");
  CHECK(client("HSET", "user.b", "r/s", "v") == 1);
  CHECK(sorted(client.scan({"SCAN"}, {})) ==
        Names{"user.a", "user.a/n", "user.a/s", "user.a/x", "user.b", "user.b/p", "user.b/q", "user.whole"});
  CHECK(client.scan({"SCAN"}, {"MATCH", "user.a/[n]"}) == Names{"user.a/n"});
  CHECK(client.scan({"SCAN"}, {"TYPE", "hash"}).size() == 2);
  CHECK(client.scan({"SCAN"}, {"TYPE", "string"}).size() == 6);
  CHECK(client("KEYS", "*/q") == array("user.b/q"));
  CHECK(client("DBSIZE") == 8);
  wait_until("RANDOMKEY gives a field", [&] { return client("RANDOMKEY").contains("/"); });

  INFO("a result longer than one batch");
  CHECK(client("SETBIT", "wide", 40'000'000, 1) == 0);
  CHECK(client("BITOP", "OR", "user.c/bits", "wide") == 5'000'001);
  CHECK(cluster.direct("HSTRLEN", "user.c", "bits") == 5'000'001);

  INFO("a full cluster");
  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  for (const char* name : {"SET", "APPEND", "INCRBY", "DECRBY", "GETSET"}) {
    CHECK(client(name, "user.a/n", 1).text.starts_with("OOM "));
    CHECK(client(name, "user.a/none", 1).text.starts_with("OOM "));
  }
  CHECK(client("GETRANGE", "user.a/n", 0, -1) == "2");
  CHECK(client("GETDEL", "user.a/n") == "2");
  CHECK(client("DEL", "user.a/x", "user.a/s", "user.a/none") == 2);
  CHECK(client("EXISTS", "user.a") == 0);
}

TEST_CASE("grouped: objects under other rules") {
  Cluster cluster;
  const Keyfan proxy(cluster,
                     "rules: [" + attrs +
                         ", {name: big, match: 'user.big', strategy: bucketed_hash, split_at: 0}"
                         ", {name: hot, match: 'user.hot', strategy: replicated}"
                         ", {name: users, match: 'user.*', strategy: packed_strings, expected_keys: 9}]");
  Client client = proxy.client();

  CHECK(client("SET", "user.ann-age", 18) == "OK");
  CHECK(client("INCR", "user.ann-age") == 19);
  CHECK(client("HGET", "user.ann", "age") == "19");
  CHECK(client("SET", "user.1", "packed") == "OK");
  CHECK_THAT(client("SET", "user.1-age", 18).text, Contains("refuses SET"));
  CHECK(client("GET", "user.1") == "packed");

  for (int i = 0; i < 20; ++i) {
    CHECK(client("SET", "user.hot-n", i) == "OK");
    for (int read = 0; read < 5; ++read) CHECK(client("HGET", "user.hot", "n") == std::to_string(i));
  }

  wait_until("the hash is split", [&] {
    client("HSET", "user.big", "f", "value");
    return cluster.direct("TYPE", "user.big") == "stream";
  });
  CHECK(client("GET", "user.big-f") == "value");
  CHECK(client("GETRANGE", "user.big-f", 1, 2) == "al");
  CHECK(client.scan({"SCAN"}, {"MATCH", "user.big-*"}) == Names{"user.big-f"});
  CHECK_THAT(client("SET", "user.big-f", "v").text, Contains("refuses SET") && Contains("splitting rule"));
  CHECK(client("DEL", "user.big-f") == 1);
  CHECK(client("EXISTS", "user.big") == 0);
}

TEST_CASE("grouped: migrate moves keys in, under traffic and after kill -9") {
  constexpr int keys = 600;
  Cluster cluster;
  const Keyfan first(cluster, "");
  const Keyfan second(cluster, "");
  std::array clients{first.client(), second.client()};
  const auto key = [](int number) {
    return "user." + std::to_string(number % 50) + "-" + std::to_string(number);
  };
  std::vector<Command> sets;
  for (int i = 0; i < keys; ++i) sets.push_back(command("SET", key(i), 0));
  clients[0].pipeline(sets);

  // Both proxies count on one key at once, which has moved or not as it happens.
  std::vector<int> counts(keys / 2);
  int round = 0;
  const auto count = [&] {
    const int number = round++ * 7 % (keys / 2);
    for (Client& client : clients) client.send_bytes(encode({"INCR", key(number)}));
    const std::int64_t sum = clients[0].read().integer() + clients[1].read().integer();
    REQUIRE(sum == 2 * counts[number] + 3);
    counts[number] += 2;
  };
  first.write_config("rules: [" + attrs + "]");
  const Command migrate{keyfan_binary(), "migrate", "--config", first.config_path()};
  Process killed(migrate);
  wait_until("it has begun to move keys", [&] {
    count();
    return killed.out().find("scanning") != std::string::npos;
  });
  killed.kill();
  const Process again(migrate);
  wait_until("it is done", [&] {
    count();
    return again.out().ends_with("done\n");
  });

  CHECK(cluster.direct("GET", "keyfan:record").contains("migrated=1"));
  CHECK(cluster.keys("user.*-*").empty());
  for (int i = 0; i < keys; ++i)
    REQUIRE(clients[i % 2]("GET", key(i)) == std::to_string(i < keys / 2 ? counts[i] : 0));
  CHECK(clients[0]("DBSIZE") == keys + 50);
}

TEST_CASE("grouped: migrate misses no key of a migrating slot") {
  Cluster cluster({.primaries = 2, .replicas_each = 1});
  const Keyfan proxy(cluster, "rules: [" + attrs + "]");
  const std::string key = cluster.key_on(cluster.node(1), "user.a-");
  cluster.direct("SET", key, "v");
  SlotMove move = cluster.begin_move(cluster.slot_of(key), cluster.node(0));
  Process migrate({keyfan_binary(), "migrate", "--config", proxy.config_path()});
  wait_until("it waits", [&] { return migrate.out().ends_with("no slot is migrating\n"); });
  move.finish();
  CHECK(migrate.wait() == 0);
  CHECK(cluster.direct("GET", "keyfan:record").contains("migrated=1"));
  CHECK(proxy.client()("GET", key) == "v");

  proxy.write_config("rules: [{name: attrs, match: 'user.*-*', strategy: grouped_strings, separator: ''}]");
  CHECK(proxy.run("check").status == 2);
  proxy.write_config("rules: [{name: attrs, match: 'user.*-*', strategy: grouped_strings, separator: '.'}]");
  CHECK_THAT(proxy.run("migrate").out, Contains("1 made plain, 1 grouped"));
  CHECK(proxy.client()("GET", key) == "v");
}

}  // namespace
}  // namespace keyfan::test
