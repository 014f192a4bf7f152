#include <catch2/catch.hpp>

#include "support/http.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

/// A field of the rule's map in KEYFAN RULES.
Reply shown(Client& client, std::string_view rule, std::string_view field) {
  for (const Reply& row : client("KEYFAN", "RULES").elements) {
    for (std::size_t i = 0; row[1] == rule && i < row.size(); i += 2) {
      if (row[i] == field) return row[i + 1];
    }
  }
  return error("not shown");
}

TEST_CASE("observe: a rule counts refusals and big keys, and changes nothing") {
  Cluster cluster;
  const std::string rules = R"(rules:
  - {name: guests, match: "cart:guest:*"}
  - {name: carts, match: "cart:*", strategy: bucketed_hash, split_at: 2, cache: {ttl: 1h}, scripts: refuse, observe: true}
  - {name: pages, match: "page:*", strategy: chunked_string, part_size: 64, scripts: while_plain, observe: true}
  - {name: users, match: "user:*", strategy: packed_strings, expected_keys: 10, observe: true})";
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client(GENERATE(2, 3));
  for (const char* key : {"cart:1", "cart:guest:1", "page:1", "user:1"}) {
    CHECK(client("EVAL", "return 1", 1, key) == 1);
    CHECK(client.pipeline({{"WATCH", key}, {"MULTI"}, {"EXISTS", key}, {"EXEC"}}).back() == array(0));
  }
  using Counts = std::map<std::string, std::string>;
  CHECK(shown(client, "carts", "refusals").pairs() == Counts{{"EVAL", "1"}});
  CHECK(shown(client, "carts", "would_refuse") == 1);
  CHECK(shown(client, "carts", "whole_commands").pairs() == Counts{{"WATCH", "1"}});
  CHECK(shown(client, "pages", "whole_commands").pairs() == Counts{{"WATCH", "1"}});
  CHECK(shown(client, "users", "would_refuse") == 0);
  CHECK(shown(client, "users", "whole_commands").size() == 0);
  CHECK(shown(client, "carts", "commands") == 3);
  CHECK(shown(client, "carts", "state") == "observing");
  CHECK(shown(client, "guests", "state") == "active");

  client("HSET", "cart:small", "a", 1, "b", 2);
  client("SET", "user:1", "x");
  client("SET", "page:big", std::string(65, 'x'));
  for (const char* key : {"cart:guest:big", "cart:big"}) client("HSET", key, "a", 1, "b", 2, "c", 3);
  wait_until("the big keys are found", [&] {
    client.pipeline({{"HLEN", "cart:big"}, {"STRLEN", "page:big"}});
    return shown(client, "carts", "would_split") != 0 && shown(client, "pages", "would_split") != 0;
  });
  CHECK(shown(client, "pages", "big_keys") == array("page:big"));
  CHECK(client("KEYFAN", "RELOAD") == "OK");
  CHECK(shown(client, "carts", "big_keys") == array("cart:big"));

  CHECK(proxy.run("migrate").status == 0);
  CHECK_THAT(proxy.run("explain", {"EVAL", "return 1", "1", "cart:big"}).out,
             Catch::Contains("rule:    none") && !Catch::Contains("refused"));
  CHECK_THAT(proxy.run("check").out, Catch::Contains("observe true"));
  CHECK(cluster.keys() ==
        std::vector<std::string>{"cart:big", "cart:guest:big", "cart:small", "page:big", "user:1"});
  CHECK(cluster.calls("client|tracking") == 0);
}

TEST_CASE("observe: a rule counts just the commands that it refuses once it is live") {
  const std::vector<Command> commands{{"SET", "{k}-a", "1"},
                                      {"SETEX", "{k}-b", "100", "1"},
                                      {"SETEX", "{k}-x", "100", "1"},
                                      {"EXPIRE", "{k}-a", "100"},
                                      {"MSETNX", "{k}-c", "1", "{k}-d", "1"},
                                      {"RENAME", "{k}-c", "{k}-e"},
                                      {"RESTORE", "{k}-r", "0", "x"},
                                      {"OBJECT", "ENCODING", "{k}-a"},
                                      {"MEMORY", "USAGE", "{k}-a"},
                                      {"RPUSH", "{k}-l", "1", "2"},
                                      {"BLPOP", "{k}-l", "0.01"},
                                      {"SORT", "{k}-l"},
                                      {"LCS", "{k}-a", "{k}-d"},
                                      {"PFADD", "{k}-p", "1"},
                                      {"GEOADD", "{k}-g", "1", "1", "m"},
                                      {"BLMOVE", "{k}-l", "{k}-m", "LEFT", "LEFT", "0.01"},
                                      {"MOVE", "{k}-a", "0"},
                                      {"EVAL", "return 1", "1", "{k}-a"},
                                      {"WATCH", "{k}-a"}};
  Cluster cluster({.primaries = 1});
  for (const std::string strategy : {"bucketed_zset", "segmented_list", "chunked_string", "replicated",
                                     "packed_strings, expected_keys: 10", "grouped_strings"}) {
    INFO(strategy);
    const std::string rules =
        "rules:\n- {name: exempt, match: '{k}-x'}\n- {name: r, match: '{k}-*', strategy: " + strategy;
    std::map<std::string, std::string> refused;
    {
      const Keyfan live(cluster, rules + "}");
      const std::vector<Reply> replies = live.client().pipeline(commands);
      for (std::size_t i = 0; i < commands.size(); ++i) {
        if (!replies[i].is_error("ERR keyfan refuses")) continue;
        std::string& count = refused[commands[i][0]];
        count = std::to_string(count.empty() ? 1 : std::stoi(count) + 1);
      }
    }
    cluster.on_primaries("FLUSHALL");
    const Keyfan observing(cluster, rules + ", observe: true}");
    Client client = observing.client();
    client.pipeline(commands);
    CHECK(shown(client, "r", "refusals").pairs() == refused);
    cluster.on_primaries("FLUSHALL");
  }
}

TEST_CASE("observe: a rule counts just the commands that keep a key whole once it is live") {
  // Each runs on a key of its own, which stands for K; O is an absent one in its slot.
  struct Use {
    std::string type;
    std::vector<Command> commands;
  };
  const auto multi = [](const Command& words) { return std::vector<Command>{{"MULTI"}, words, {"EXEC"}}; };
  const std::vector<Use> uses{
      {"hash", {{"HSET", "K", "a", "1", "b", "2"}}},
      {"hash", {{"WATCH", "K"}, {"UNWATCH"}}},
      {"hash", {{"FCALL", "one", "1", "K"}}},
      {"hash", {{"DUMP", "K"}}},
      {"hash", {{"COPY", "K", "O"}}},
      {"hash", {{"MEMORY", "USAGE", "K"}}},
      {"hash", {{"MOVE", "K", "0"}}},
      {"hash", multi({"HINCRBY", "K", "n", "1"})},
      {"hash", multi({"EXPIRE", "K", "1000"})},
      {"hash", multi({"COPY", "K", "O"})},
      {"hash", {{"MULTI"}, {"EVAL", "return 1", "1", "K"}, {"HLEN", "K"}, {"EXEC"}}},
      {"set", {{"SUNIONSTORE", "O", "K"}}},
      {"set", {{"SORT", "K"}}},
      {"set", {{"SMOVE", "K", "O", "1"}}},
      {"set", multi({"SUNION", "K", "O"})},
      {"zset", {{"GEOADD", "K", "1", "1", "m"}}},
      {"zset", {{"GEOSEARCHSTORE", "O", "K", "FROMLONLAT", "1", "1", "BYRADIUS", "1", "m"}}},
      {"zset", {{"BZPOPMIN", "K", "1"}}},
      {"zset", {{"ZMPOP", "1", "K", "MIN"}}},
      {"zset", multi({"ZRANGE", "K", "0", "3"})},
      {"list", {{"LMOVE", "K", "O", "LEFT", "LEFT"}}},
      {"list", {{"LMPOP", "1", "K", "LEFT"}}},
      {"list", {{"BLPOP", "K", "1"}}},
      {"list", {{"EVAL", "return redis.call('LLEN', KEYS[1])", "1", "K"}}},
      {"list", multi({"RPUSH", "K", "v"})},
      {"list", multi({"BLPOP", "K", "1"})},
      {"string", {{"GETRANGE", "K", "0", "9"}}},
      {"string", {{"MGET", "K", "O"}}},
      {"string", {{"BITOP", "NOT", "O", "K"}}},
      {"string", {{"PFCOUNT", "K"}}},
      {"string", {{"LCS", "K", "O"}}},
      {"string", multi({"STRLEN", "K"})},
  };
  Command numbers;
  for (int i = 0; i < 6000; ++i) append(numbers, i);
  const auto key_of = [](std::size_t use) { return "{" + std::to_string(use) + "}"; };
  const auto fill = [&](Client& client, const std::string& type, const std::string& key) {
    if (type == "string") return client("SET", key, std::string(200'000, 'v'));
    return client(type == "hash"   ? "HSET"
                  : type == "set"  ? "SADD"
                  : type == "zset" ? "ZADD"
                                   : "RPUSH",
                  key, numbers);
  };
  const auto run = [&](Client& client, std::size_t use) {
    std::vector<Command> commands = uses[use].commands;
    for (Command& words : commands) {
      std::ranges::replace(words, std::string{"K"}, key_of(use));
      std::ranges::replace(words, std::string{"O"}, key_of(use) + "other");
    }
    client.pipeline(commands);
  };
  const auto start = [](Cluster& cluster) {
    cluster.node(0).must("FUNCTION", "LOAD",
                         "#!lua name=lib\nredis.register_function('one', function() return 1 end)");
  };
  const std::string settings = "strategy: auto, split_at: 1000, split_size: 64KiB";
  std::string trials = "rules:\n";
  for (std::size_t use = 0; use < uses.size(); ++use)
    trials += "- {name: u" + std::to_string(use) + ", match: '" + key_of(use) + "', observe: true, " +
              settings + "}\n";

  Cluster ruled({.primaries = 1});
  start(ruled);
  const Keyfan live(ruled, "rules: [{name: all, match: '*', " + settings + "}]");
  Client client = live.client();
  Cluster plain({.primaries = 1});
  start(plain);
  const Keyfan observing(plain, trials);
  Client observed = observing.client();
  for (std::size_t use = 0; use < uses.size(); ++use) {
    const std::string key = key_of(use);
    const std::string trial = "u" + std::to_string(use);
    CAPTURE(uses[use].type, uses[use].commands);
    for (Client* each : {&client, &observed}) fill(*each, uses[use].type, key);
    wait_until("the key is split, and found big", [&] {
      observed("TYPE", key);
      return ruled.direct("TYPE", key) == "stream" && shown(observed, trial, "would_split") == 1;
    });
    run(client, use);
    run(observed, use);
    const bool is_whole = live.log().find("made \"" + key + "\" whole") != std::string::npos;
    CHECK(shown(observed, trial, "would_keep_whole") == (is_whole ? 1 : 0));
    CHECK(shown(observed, trial, "would_refuse") == 0);
  }
  CHECK(shown(observed, "u1", "whole_keys").pairs().at(key_of(1)) == "WATCH");
}

TEST_CASE("observe: scripts on collections are in doubt, and a relaxed MULTI keeps nothing whole") {
  Cluster cluster({.primaries = 1});
  const Port port = free_port();
  const Keyfan proxy(cluster, "admin: 127.0.0.1:" + std::to_string(port) + R"(
rules:
  - {name: strict, match: "*", strategy: bucketed_hash, observe: true}
  - {name: relaxed, match: "*", strategy: bucketed_hash, transactions: relaxed, observe: true})");
  Client client = proxy.client();
  client.pipeline({{"EVAL", "return 1", "1", "k"}, {"MULTI"}, {"DEL", "k"}, {"EXEC"}, {"PFADD", "k", "1"}});
  using Counts = std::map<std::string, std::string>;
  CHECK(shown(client, "strict", "scripts").pairs() == Counts{{"EVAL", "1"}});
  CHECK(shown(client, "strict", "whole_commands").pairs() == Counts{{"DEL inside MULTI", "1"}});
  CHECK(shown(client, "relaxed", "whole_commands").size() == 0);
  CHECK_THAT(
      get(port, "/metrics").body,
      Catch::Contains(R"(keyfan_observed_commands_total{rule="strict"} 3)") &&
          Catch::Contains(R"(_effects_total{rule="strict",command="del inside multi",effect="whole"} 1)") &&
          Catch::Contains(R"(_effects_total{rule="relaxed",command="eval",effect="script"} 1)"));
  CHECK_THAT(get(port, "/api/status").body,
             Catch::Contains(R"("whole_commands":{"DEL inside MULTI":1},"scripts":1)"));
}

TEST_CASE("observe: a rule hides and exempts nothing, and KEYFAN RULES shows the record's rules") {
  Cluster cluster;
  const Keyfan proxy(cluster, R"(rules:
  - {name: all, match: "*", observe: true}
  - {name: sets, match: "*", strategy: bucketed_set, observe: true}
  - {name: carts, match: "cart:*", strategy: bucketed_hash, split_at: 0})");
  Client client = proxy.client();
  client("HSET", "cart:1", "a", 1);
  CHECK(wait_until([&] { return cluster.direct("TYPE", "cart:1") == "stream"; }));
  client("SADD", "other", "a");
  CHECK(shown(client, "all", "commands") == 1);
  CHECK(shown(client, "sets", "commands") == 1);
  CHECK(shown(client, "carts", "file") == proxy.config_path() + ":5");

  proxy.write_config("rules: [{name: sets, match: 's:*', strategy: bucketed_set}]");
  REQUIRE(client("KEYFAN", "RELOAD").contains("OK, but rule \"carts\" is recorded"));
  CHECK(client("KEYFAN", "RULES").size() == 2);
  CHECK(shown(client, "carts", "file") == nil);
  CHECK(shown(client, "carts", "state") == "active");
  CHECK(shown(client, "carts", "match") == array("cart:*"));
  CHECK(wait_until([&] { return shown(client, "sets", "state") == "active"; }));
}

}  // namespace
}  // namespace keyfan::test
