#include <catch2/catch.hpp>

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
  - {name: carts, match: "cart:*", strategy: bucketed_hash, split_at: 2, cache: {ttl: 1h}, observe: true}
  - {name: pages, match: "page:*", strategy: chunked_string, part_size: 64, scripts: while_plain, observe: true}
  - {name: users, match: "user:*", strategy: packed_strings, expected_keys: 10, observe: true})";
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client(GENERATE(2, 3));
  for (const char* key : {"cart:1", "cart:guest:1", "page:1", "user:1"}) {
    CHECK(client("EVAL", "return 1", 1, key) == 1);
    CHECK(client.pipeline({{"WATCH", key}, {"MULTI"}, {"EXISTS", key}, {"EXEC"}}).back() == array(0));
  }
  using Counts = std::map<std::string, std::string>;
  CHECK(shown(client, "carts", "refusals").pairs() == Counts{{"EVAL", "1"}, {"MULTI", "1"}, {"WATCH", "1"}});
  CHECK(shown(client, "pages", "refusals").pairs() == Counts{{"MULTI", "1"}, {"WATCH", "1"}});
  CHECK(shown(client, "users", "would_refuse") == 3);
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
