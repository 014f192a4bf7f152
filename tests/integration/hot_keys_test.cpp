// The KEYFAN command, and the warnings about hot and big keys.

#include <catch2/catch.hpp>
#include <sstream>

#include "support/keyfan.hpp"

using namespace keyfan::test;

namespace {

/// Each key's figure.
std::map<std::string, std::int64_t> figures(const Reply& rows) {
  std::map<std::string, std::int64_t> all;
  for (const Reply& row : rows.elements) all[row[0].text] = row[1].integer();
  return all;
}

}  // namespace

TEST_CASE("hot keys: every route is counted, on every thread") {
  Cluster cluster;
  Keyfan proxy(cluster,
               "rules: [{name: pages, match: 'page:*', strategy: chunked_string, part_size: 4KiB},"
               " {name: carts, match: 'cart:*', strategy: bucketed_hash},"
               " {name: flags, match: 'flag:*', cache: {ttl: 10s}}]");
  Client one = proxy.client();
  Client other = proxy.client(3);
  CHECK(one("KEYFAN", "BIGKEYS") == array());
  const auto value = [](std::size_t size) { return std::string(size, 'v'); };
  one("SET", "page:1", value(9000));
  other("HSET", "cart:1", "f", value(799));
  one("MSET", "a", value(700), "b", value(600));
  other("EVAL", "return string.rep('v', 500)", 1, "scripted");
  cluster.direct("SET", "queued", value(400));
  one.pipeline({{"MULTI"}, {"GET", "queued"}, {"EXEC"}, {"MULTI"}, {"SET", "dropped", "v"}, {"DISCARD"}});
  cluster.direct("SET", "c", value(300));
  other("MGET", "absent", "c");
  one("SET", "flag:1", value(200));
  CHECK(one("KEYFAN", "BIGKEYS") == array(array("page:1", 9000, "pages"), array("cart:1", 800, "carts"),
                                          array("a", 700, nil), array("b", 600, nil),
                                          array("scripted", 500, nil), array("queued", 400, nil),
                                          array("c", 300, nil), array("flag:1", 200, "flags")));
  CHECK(other("keyfan", "bigkeys", "count", 3)[2][2].type == Reply::Type::null);

  one.pipeline(std::vector<Command>(300, {"GET", "absent"}));
  for (Client* client : {&one, &other}) client->pipeline(std::vector<Command>(200, {"GET", "flag:1"}));
  const Reply hot = one("KEYFAN", "HOTKEYS", "COUNT", 2);
  REQUIRE(hot.size() == 2);
  CHECK(hot[0][0] == "flag:1");
  CHECK(hot[1][0] == "absent");
  const auto bytes = figures(other("KEYFAN", "HOTKEYS", "BYTES"));
  CHECK(bytes.at("flag:1") > 8 * bytes.at("absent"));
}

TEST_CASE("hot keys: KEYFAN is a command like others") {
  Cluster cluster({.primaries = 1});
  Keyfan proxy(cluster, "password: secret\nmode: cluster");
  Client client = proxy.client();
  CHECK(client("KEYFAN", "HOTKEYS").is_error("NOAUTH"));
  CHECK(client("GET", "stranger").is_error("NOAUTH"));
  client("AUTH", "secret");
  CHECK(client("KEYFAN", "HOTKEYS") == array());
  CHECK_THAT(client("KEYFAN", "HELP").strings(),
             Catch::VectorContains(std::string{"BIGKEYS [COUNT <count>]"}));
  CHECK(client("KEYFAN").is_error("ERR wrong number of arguments for 'keyfan'"));
  CHECK(client("KEYFAN", "HELP", "me").is_error("ERR wrong number of arguments for 'keyfan|help'"));
  CHECK(client("KEYFAN", "NOSUCH").contains("Try KEYFAN HELP"));
  CHECK(client("KEYFAN", "BIGKEYS", "BYTES").is_error("ERR syntax"));
  CHECK(client("KEYFAN", "HOTKEYS", "COUNT").is_error("ERR syntax"));
  CHECK(client("KEYFAN", "HOTKEYS", "COUNT", 0).is_error("ERR COUNT"));
  CHECK(client.pipeline({{"MULTI"}, {"KEYFAN", "HOTKEYS"}, {"EXEC"}})[2][0] == array());

  const Reply entries = client("COMMAND", "INFO", "KEYFAN", "keyfan|hotkeys");
  CHECK(entries[0][9][0] == entries[1]);
  CHECK(client("COMMAND").elements.back() == entries[0]);
  CHECK(client("COMMAND", "COUNT") == cluster.node(0)("COMMAND", "COUNT").integer() + 1);
  CHECK_THAT(client("COMMAND", "LIST").strings(), Catch::VectorContains(std::string{"keyfan|bigkeys"}));
  const Reply docs = client("COMMAND", "DOCS", "keyfan|hotkeys", "KEYFAN");
  CHECK(docs[1].pairs().at("summary").starts_with("Return the keys"));
  CHECK(docs[3][5][0] == "keyfan|hotkeys");
  CHECK(docs[3][5][1] == docs[1]);
  CHECK(client("COMMAND", "GETKEYS", "KEYFAN", "HELP") == client("COMMAND", "GETKEYS", "PING", "x"));
}

TEST_CASE("hot keys: the rule for a key that is big as well splits it too") {
  Cluster cluster({.primaries = 1});
  Keyfan proxy(cluster, "autopilot: false\nwarn_at: {requests: 20, size: 64KiB}");
  Client client = proxy.client();
  client("SET", "page", std::string(1'100'000, 'v'));
  proxy.wait_for_log("big key \"page\"");
  client.pipeline(std::vector<Command>(300, {"STRLEN", "page"}));
  proxy.wait_for_log("hot key \"page\"");
  CHECK_THAT(proxy.log(), Catch::Contains("match: \"page\", strategy: chunked_string, cache: {"));
}

TEST_CASE("hot keys: USES and the log say what would keep a key whole") {
  Cluster cluster({.primaries = 1});
  Keyfan proxy(cluster,
               "autopilot: false\nwarn_at: {requests: 20}\nrules: [{name: r, match: ruled, strategy: auto}]");
  Client client = proxy.client();
  client.pipeline({{"MULTI"},
                   {"DEL", "hash{t}"},
                   {"HSET", "hash{t}", "f", "v"},
                   {"DEL", "list{t}"},
                   {"RPUSH", "list{t}", "v"},
                   {"GET", "queued{t}"},
                   {"EXEC"},
                   {"GET", "alone"},
                   {"EVAL", "return 1", "1", "scripted"}});
  CHECK(client("KEYFAN", "USES") ==
        array(array("alone", "reads", "none", nil), array("hash{t}", "writes", "in-multi", "del"),
              array("list{t}", "writes", "none", nil), array("queued{t}", "reads", "none", nil),
              array("scripted", "scripts", "by-script", "eval")));

  for (const char* key : {"places", "ruled"})
    client.pipeline(std::vector<Command>(300, {"GEOADD", key, "1", "1", "m"}));
  proxy.wait_for_log("A splitting rule would only keep it whole, since it gets GEOADD.");
  proxy.wait_for_log("It already has the rule \"r\", but GEOADD keeps it whole.");
}

TEST_CASE("hot keys: a key past a threshold is logged once, with a rule that can be pasted") {
  Cluster cluster({.primaries = 1});
  Keyfan proxy(
      cluster,
      "autopilot: false\nwarn_at: {requests: 20, size: 1KiB}\nrules: [{name: known, match: 'known:*'}]");
  Client client = proxy.client();
  const std::string value(2000, 'v');
  const std::vector<Command> hot{{"GET", "read\n*"}, {"HINCRBY", "counts", "f", "1"}, {"INCR", "counter"}};
  const auto load = [&] {
    for (const Command& words : hot) client.pipeline(std::vector<Command>(300, words));
    client("RPUSH", "feed", std::string(1'100'000, 'v'));
    client("HSET", "modest", "f", std::string(70'000, 'v'));
    client("SET", "known:1", value);
    client("SET", "small", "v");
  };
  load();
  for (const char* key : {"read", "counts", "counter", "feed", "modest", "known:1"})
    proxy.wait_for_log("key \"" + std::string{key});
  load();
  client("SET", std::string(600, 'k'), std::string(1'100'000, 'v'));
  proxy.wait_for_log("big key \"kkk");
  for (int i = 0; i < 30; ++i) client("SET", "flood" + std::to_string(i), value);
  proxy.wait_for_log("big key \"flood");
  client.pipeline(std::vector<Command>(300, {"ZREVRANGE", "board", "0", "9"}));
  proxy.wait_for_log("hot key \"board\"");

  const std::string log = proxy.log();
  CAPTURE(log);
  const auto lines_with = [&](std::string_view text) {
    std::vector<std::string> found;
    std::istringstream lines{log};
    for (std::string line; std::getline(lines, line);) {
      if (line.find(text) != std::string::npos) found.push_back(line);
    }
    return found;
  };
  const std::map<std::string, std::string> advice{
      {"read", "cache: {"},
      {"counts", "bucketed_hash, split_at: 0}"},
      {"counter", "no rule spreads"},
      {"feed", "segmented_list"},
      {"modest", "`keyfan advise` tells"},
      {"kkk", "chunked_string"},
      {"known:1", "already has the rule \"known\""},
      {"board", "top: {"},
  };
  for (const auto& [key, text] : advice) {
    const auto lines = lines_with("key \"" + key);
    REQUIRE(lines.size() == 1);
    CHECK_THAT(lines[0], Catch::Contains(text));
  }
  CHECK(lines_with("small").empty());
  CHECK(lines_with("big key").size() <= 10);

  std::string rules = "rules:\n";
  for (const std::string& line : lines_with("would help")) rules += line.substr(line.find("- {")) + "\n";
  proxy.write_config(rules);
  CHECK(proxy.run("check").status == 0);
}
