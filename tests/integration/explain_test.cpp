#include <catch2/catch.hpp>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;

const std::string rules = R"(rules:
  - {name: small, match: "cart:small:*"}
  - {name: carts, match: "cart:*", strategy: bucketed_hash, split_at: 10, buckets: 100}
  - {name: locks, match: "lock:*", strategy: bucketed_hash, scripts: refuse}
  - {name: any, match: "any:*", strategy: auto, split_at: 10}
)";

Outcome explain(const std::string& seeds, const Command& words) {
  const TempDir directory;
  const std::string path = directory.write("keyfan.yaml", "cluster: {seeds: " + seeds + "}\n" + rules);
  return run_keyfan(command("explain", "--config", path, words));
}

TEST_CASE("explain: it shows rules, stored keys, slots and nodes, and writes nothing") {
  Cluster nodes;
  const auto shown = [&](const Command& words) {
    const Outcome outcome = explain(nodes.seeds(), words);
    INFO(outcome.err);
    CHECK(outcome.status == 0);
    return outcome.out;
  };
  CHECK_THAT(shown({"HINCRBY", "cart:1", "--config", "-1"}),
             Contains(R"(carts: "cart:*" except "cart:small:*" -> bucketed_hash)") &&
                 Contains("not recorded yet") && Contains("absent") &&
                 Contains("slot " + std::to_string(nodes.slot_of("cart:1")) + ", on " +
                          nodes.owner("cart:1").address()));
  CHECK_THAT(shown({"mget", "[a,b]", "--", "cart:small:1"}), Contains("key \"[a,b]\"") &&
                                                                 Contains("key \"--\"") && Contains("none") &&
                                                                 Contains("left plain"));
  CHECK_THAT(shown({"EVAL", "return 1", "1", "lock:1"}), Contains("refused: ") && !Contains("touches"));
  CHECK_THAT(shown({"EVAL", "return 1", "1", "cart:1"}),
             Contains("only if the script names a single element"));
  CHECK_THAT(shown({"GEOADD", "any:1", "1", "1", "m"}), Contains("if big:  GEOADD keeps it whole."));
  CHECK_THAT(shown({"GEOADD", "cart:1", "1", "1", "m"}), !Contains("if big"));
  CHECK_THAT(shown({"DEL", "cart:1"}), Contains("DEL inside MULTI keeps it whole."));
  CHECK_THAT(shown({"HGET", "cart:1", "f"}), !Contains("if big"));
  CHECK_THAT(shown({"PING"}), Contains("no key"));
  CHECK(nodes.keys().empty());

  Keyfan proxy(nodes, rules);
  Client client = proxy.client();
  int fields = 0;
  wait_until("the key is split", [&] {
    client("HSET", "cart:1", fields++, "v");
    return proxy.log().find("into 100 buckets") != std::string::npos;
  });
  const std::string one = shown({"HGET", "cart:1", "3"});
  CHECK_THAT(one,
             Contains("(active)") && Contains("a split hash of 100 parts") && Contains("1 stored key\n"));
  const std::size_t name = one.find("keyfan:");
  CHECK(nodes.direct("HGET", one.substr(name, one.find('"', name) - name), "3") == "v");

  const std::string all = shown({"HGETALL", "cart:1"});
  CHECK_THAT(all, Contains("100 stored keys"));
  for (const Redis* node : nodes.primaries()) CHECK_THAT(all, Contains(" slots on " + node->address()));

  for (const Command& mistake : {Command{}, Command{"HGET", "cart:1"}, Command{"NONSENSE"}}) {
    CHECK(explain(nodes.seeds(), mistake).status == 2);
  }
}

TEST_CASE("explain: it and inspect say which command keeps a key whole") {
  Cluster nodes({.primaries = 1});
  Keyfan proxy(nodes, rules);
  Client client = proxy.client();
  client("RPUSH", "any:1", Command(5000, "v"));
  wait_until("the key is split", [&] { return nodes.direct("TYPE", "any:1") == "stream"; });
  CHECK_THAT(proxy.run("explain", {"EVAL", "return 1", "1", "any:1"}).out,
             Contains("a split list") && Contains("if big:  EVAL keeps it whole."));
  CHECK(client("WATCH", "any:1") == "OK");
  CHECK_THAT(proxy.run("inspect", {"any:1"}).out, Contains("a plain list, kept whole by WATCH"));
  CHECK_THAT(proxy.run("explain", {"LLEN", "any:1"}).out, Contains("a plain list, kept whole by WATCH"));
  CHECK_THAT(proxy.run("migrate", {"--dry-run"}).out, Contains("in all: 0 keys"));
}

TEST_CASE("explain: with no cluster it names the seeds, and goes by the file") {
  const std::string seed = "127.0.0.1:" + std::to_string(free_port());
  const Outcome outcome = explain("[" + seed + "]", {"HGET", "cart:{abc}", "f"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Contains(seed + " is unreachable") && Contains("no cluster is reachable"));
  CHECK_THAT(outcome.out, Contains("slot 7638") && Contains("carts: "));
}

}  // namespace
}  // namespace keyfan::test
