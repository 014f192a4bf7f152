// A rule without a strategy keeps its keys out of later rules.

#include <catch2/catch.hpp>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;

const std::string guests = "- {name: guests, match: ['c:guest:*', 'p:guest:*', 'u.guest-*']}\n";
const std::string storing = R"(
- {name: c, match: "c:*", strategy: chunked_string, part_size: 1KiB}
- {name: p, match: "p:*", strategy: packed_strings, expected_keys: 1000}
- {name: u, match: "u.*-*", strategy: grouped_strings}
)";
const std::string long_text(5000, 'x');

void write_guests(Client client) {
  REQUIRE(client("MSET", "c:guest:1", long_text, "p:guest:1", "v", "u.guest-1", "v") == "OK");
}

void check_exempt(Cluster& cluster, Client client) {
  for (const char* key : {"c:guest:1", "p:guest:1", "u.guest-1"}) {
    CAPTURE(key);
    CHECK(cluster.direct("TYPE", key) == "string");
    CHECK(client("EVAL", "return redis.call('STRLEN', KEYS[1])", 1, key).integer() > 0);
    CHECK_FALSE(client("DUMP", key).is_error());
    CHECK(client("WATCH", key) == "OK");
    client("UNWATCH");
  }
  CHECK(client("DUMP", "u.mary-1").is_error("ERR keyfan refuses"));
}

TEST_CASE("exemptions: a new rule's are recorded with it, and so hold on every proxy") {
  Cluster cluster;
  const Keyfan proxy(cluster, "rules:\n" + guests + storing);
  const Keyfan other(cluster);
  write_guests(other.client());
  check_exempt(cluster, proxy.client());
  check_exempt(cluster, other.client());
  CHECK_THAT(cluster.direct("GET", "keyfan:record").text, Contains(" match=c:* except=c:guest:* "));
}

TEST_CASE("exemptions: one from a recorded rule hides nothing, and migrate puts it in force") {
  Cluster cluster;
  const Keyfan proxy(cluster, "rules:" + storing);
  Client client = proxy.client();
  write_guests(proxy.client());
  proxy.write_config("rules:\n" + guests + storing);
  CHECK_THAT(client("KEYFAN", "RELOAD").text, Catch::StartsWith("OK, but ") && Contains("keyfan migrate"));
  CHECK((client("MGET", "c:guest:1", "p:guest:1", "u.guest-1") == array(long_text, "v", "v")));

  const Outcome outcome = proxy.run("migrate");
  REQUIRE(outcome.status == 0);
  CHECK_THAT(outcome.out, Contains("changes its exemptions"));
  wait_until("the proxy knows", [&] { return !client("DUMP", "c:guest:1").is_error(); });
  check_exempt(cluster, proxy.client());
  CHECK_THAT(proxy.run("migrate").out, !Contains("rule \"c\" "));
}

TEST_CASE("exemptions: a reload that drops a recorded rule says that it stays") {
  Cluster cluster({.primaries = 1});
  const Keyfan proxy(cluster, "rules:" + storing);
  Client client = proxy.client();
  CHECK(client("KEYFAN", "RELOAD") == "OK");
  proxy.write_config("");
  CHECK_THAT(client("KEYFAN", "RELOAD").text,
             Contains("rule \"p\" is recorded in the cluster but is not in this file"));
  CHECK(client("KEYFAN", "RELOAD") == "OK");
}

}  // namespace
}  // namespace keyfan::test
