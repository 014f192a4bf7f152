// What proxies do under a rule that drains, and how packed and grouped keys leave.

#include <catch2/catch.hpp>

#include "forms/grouped/mirror.hpp"
#include "forms/grouped/place.hpp"
#include "integration/simulation/departure.hpp"
#include "integration/simulation/workloads.hpp"
#include "support/driver.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test::simulation {
namespace {

using Names = std::vector<std::string>;
using rules::RuleState;

io::Task<> send(Actor& proxy, Command words, std::optional<resp::Value>& reply) {
  reply = co_await proxy.serve(std::move(words));
  co_return {};
}

TEST_CASE("draining: a write that stalls at any step until its rule has gone strands nothing") {
  Redis redis;
  const Workload workload = GENERATE(packed_workload(), grouped_workload());
  const Command write = GENERATE(Command{"SET", the_key, "7"}, Command{"INCR", the_key});
  const bool drains = GENERATE(false, true);
  for (int step = 0;; ++step) {
    INFO(write[0] << " at step " << step << (drains ? ", draining" : ""));
    World world{redis, workload.rule, 1};
    Departure departure{redis, world};
    redis.must("SET", the_key, "6");
    Actor& proxy = world.add("proxy");
    if (drains) departure.enter(RuleState::draining);
    departure.follow(proxy);
    int sent = 0;
    proxy.fate = [&](const Command&) {
      return sent++ == step ? Fate{Fate::Kind::stall_before, 60s} : Fate{};
    };
    std::optional<resp::Value> reply;
    proxy.engine.spawn(send(proxy, write, reply));
    if (!world.run_until([&] { return sent > step; })) break;
    REQUIRE(world.run(departure.drive(world.add("migrate"))));
    world.drain();
    REQUIRE(reply.has_value());
    const std::string value = redis("GET", the_key).text;
    CHECK((value == "7" || (value == "6" && reply->is_error())));
    for (const std::string& name : redis.keys()) CHECK_THAT(name, !Catch::Contains(":pack:"));
  }
}

/// A proxy on a cluster, and the steps of `keyfan migrate` one at a time.
struct Site {
  explicit Site(const std::string& rules) : proxy(cluster, "threads: 1\nrules: [" + rules + "]") {}

  /// Gives every rule the state. The restart spares the wait for the proxy to hear of it.
  void enter(RuleState state) {
    auto record = rules::Record::parse(cluster.direct("GET", rules::record_key).text);
    REQUIRE(record);
    ++record->version;
    for (rules::RecordedRule& rule : record->rules) rule.state = state;
    cluster.direct("SET", rules::record_key, record->text());
    const std::vector<config::Rule> no_file;
    if (state != RuleState::removed) rules = record->live(no_file);
    engine.use(std::make_shared<RuleSet>(record->live(no_file), no_file));
    proxy.restart();
    client.emplace(proxy.port());
  }
  bool move_out(const std::string& key) { return driver(form_of(rules[0]).move_out(engine, key, rules[0])); }
  template <class... Words>
  Reply operator()(const Words&... words) {
    return client.value()(words...);
  }

  Cluster cluster;
  Keyfan proxy;
  std::optional<Client> client{proxy.port()};
  Driver driver{cluster};
  parts::Recalls recalls;
  Engine engine{driver, recalls, 1, [](std::string_view) {}};
  std::vector<LiveRule> rules;
};

TEST_CASE("draining: packed keys leave, also on a full cluster, and writes go plain") {
  Site site{"{name: users, match: 'user.*', strategy: packed_strings, expected_keys: 1}"};
  for (const std::string key : {"user.1", "user.2", "user.3"}) REQUIRE(site("SET", key, "1") == "OK");
  REQUIRE(site.cluster.keys("user.*").empty());
  site.enter(RuleState::draining);
  CHECK(site("GET", "user.1") == "1");
  CHECK(site("INCR", "user.2") == 2);
  CHECK(site("SET", "user.3", "3") == "OK");
  CHECK(site("SET", "user.4", "4") == "OK");
  site.cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  CHECK(site.move_out("user.1"));
  for (int number = 1; number <= 4; ++number) {
    const std::string key = "user." + std::to_string(number);
    CHECK_FALSE(site.move_out(key));
    CHECK(site.cluster.direct("GET", key) == std::to_string(number));
  }
  CHECK(site.cluster.keys("keyfan:*:pack:*").empty());
}

const std::string attrs = "{name: attrs, match: 'user.*-*', strategy: grouped_strings}";

TEST_CASE("draining: a grouped key's string follows both views") {
  Site site{attrs};
  const auto string = [&](const std::string& key) { return site.cluster.direct("GET", key); };
  REQUIRE(site("HSET", "user.a", "id", 1, "age", 2, "no-key", 3) == 3);
  site.cluster.direct("HSET", "user.b-c", "id", 4);
  site.cluster.direct("HSET", "user.b", "c", 5);
  site.cluster.direct("SET", "user.p-old", 6);
  site.enter(RuleState::draining);

  CHECK(site.move_out("user.a-id"));
  CHECK_FALSE(site.move_out("user.a-id"));
  CHECK_FALSE(site.move_out("user.p-old"));
  CHECK_THROWS_WITH(site.move_out("user.b-c"), Catch::Contains("both a grouped string and a hash"));
  CHECK(site("INCR", "user.p-old") == 7);
  CHECK(string("user.p-old") == "7");
  CHECK(site("HINCRBY", "user.a", "id", 10) == 11);
  CHECK(string("user.a-id") == "11");
  CHECK(site("MSETNX", "user.a-x", 1, "user.a-y", 2) == 1);
  CHECK(string("user.a-y") == "2");
  CHECK(site("DEL", "user.a-x") == 1);
  CHECK(site("HDEL", "user.a", "y") == 1);
  CHECK(site("EXISTS", "user.a-x", "user.a-y") == 0);
  CHECK(site("EVAL", "return redis.call('HDEL', KEYS[1], 'id')", 1, "user.a") == 1);
  CHECK(site.cluster.keys("user.a-*") == Names{"user.a-age"});
  CHECK(site("EXPIRE", "user.a", 1000) == 1);
  CHECK(site.cluster.direct("TTL", "user.a-age").integer() > 0);
  site("MULTI");
  site("DEL", "user.p");
  site("EXEC");
  CHECK(site.cluster.keys("user.p*").empty());

  SECTION("and is the truth once the rule is removed") {
    site.enter(RuleState::removed);
    site.driver(grouped::clear_mirrors(site.engine, site.rules[0]));
    CHECK(site("INCR", "user.a-age") == 3);
    CHECK(site("HGET", "user.a", "age") == "2");
    CHECK(site("HGET", "user.a", "no-key") == "3");
  }
  SECTION("and goes if the rule comes back") {
    site.enter(RuleState::active);
    CHECK(site("DEL", "user.a-age") == 1);
    CHECK(site("EXISTS", "user.a-age") == 0);
    site.driver(grouped::clear_mirrors(site.engine, site.rules[0]));
    CHECK(site.cluster.keys("user.a-*").empty());
  }
  CHECK(site.cluster.keys("keyfan:*:m[io][rv]*").empty());
}

TEST_CASE("draining: the names beside mirrors are pinned") {
  LiveRule rule;
  rule.number = 7;
  CHECK(grouped::mirrors_in(rule, cluster::slot_of("1")) == "keyfan:7:{1}:mirrors");
  CHECK(grouped::moved_in(rule, cluster::slot_of("0")) == "keyfan:7:{0}:moved");
}

TEST_CASE("draining: no filter or copy is made, and those that exist are kept right") {
  Site site{
      "{name: seen, match: 'f:*', strategy: sharded_bloom, shards: 4, part_size: 4096},"
      "{name: hot, match: 'hot:*', strategy: replicated, copies: 3, max_stale: 60s}"};
  const auto copies = [&] { return site.cluster.keys("keyfan:*:copy:*").size(); };
  REQUIRE(site("BF.ADD", "f:old", "a") == 1);
  REQUIRE(site("SET", "hot:k", "1") == "OK");
  REQUIRE(wait_until([&] { return site("GET", "hot:k") == "1" && copies() > 0; }));
  site.enter(RuleState::draining);

  CHECK(site("BF.ADD", "f:old", "b") == 1);
  CHECK(site("BF.EXISTS", "f:old", "a") == 1);
  CHECK(site("BF.ADD", "f:new", "a").is_error());
  CHECK(site("BF.RESERVE", "f:new", "0.01", 100).is_error());
  CHECK(site("BF.INSERT", "f:new", "ITEMS", "a").is_error());
  CHECK(site("EXISTS", "f:new") == 0);

  CHECK(site("SET", "hot:k", "2") == "OK");
  for (int i = 0; i < 200; ++i) REQUIRE(site("GET", "hot:k") == "2");
  CHECK(copies() == 0);
}

}  // namespace
}  // namespace keyfan::test::simulation
