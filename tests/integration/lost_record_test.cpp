// A record that is lost while no proxy runs.

#include <catch2/catch.hpp>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;

const std::string ann = "- {name: ann, match: 'a:*', strategy: packed_strings, expected_keys: 1000}\n";
const std::string bob = "- {name: bob, match: 'b:*', strategy: packed_strings, expected_keys: 9000000}\n";
const std::string pages = "- {name: pages, match: 'p:*', strategy: chunked_string, part_size: 1KiB}\n";

struct Lost {
  Lost() {
    Client client = proxy.client();
    for (int i = 0; i < 50; ++i)
      client("MSET", "a:" + std::to_string(i), "ann", "b:" + std::to_string(i), "bob");
    client("SET", "p:1", page);
    proxy.stop();
    cluster.direct("DEL", "keyfan:record");
  }

  void check_values() const {
    Client client = proxy.client();
    for (int i = 0; i < 50; ++i)
      CHECK(client("MGET", "a:" + std::to_string(i), "b:" + std::to_string(i)) == array("ann", "bob"));
    CHECK((client("GET", "p:1") == page));
  }

  const std::string page = std::string(5000, 'x');
  Cluster cluster;
  Keyfan proxy{cluster, "rules:\n" + ann + bob + pages};
};

TEST_CASE_METHOD(Lost, "lost record: rules get back their numbers, in whatever order the file has them") {
  proxy.write_config("rules:\n" + pages + bob + ann);
  if (GENERATE(false, true)) REQUIRE(proxy.run("migrate").status == 0);
  proxy.restart();
  check_values();
}

TEST_CASE_METHOD(Lost, "lost record: a file that would hide data is refused") {
  const auto refusal = [&](const std::string& rules) {
    proxy.write_config("cluster:\n  timeout: 500ms\nrules:\n" + rules);
    CHECK(proxy.run("migrate").status == 1);
    const Outcome outcome = proxy.run("serve");
    CHECK(outcome.status == 2);
    CHECK(cluster.direct("EXISTS", "keyfan:record") == 0);
    return outcome.err;
  };
  CHECK_THAT(refusal(bob + pages), Contains("is lost") && Contains("fit no rule"));
  CHECK_THAT(refusal(ann + bob), Contains("split string \"p:1\""));
  CHECK_THAT(refusal("- {name: one, match: 'a:49'}\n" + ann + bob + pages), Contains("is lost"));
}

TEST_CASE("lost record: no packing rule gets a number while a node may hold another's keys under it") {
  Cluster cluster({.options = {"--cluster-require-full-coverage", "no"}});
  Keyfan proxy{cluster, "rules:\n" + ann + bob};
  Redis& away = cluster.other_than(cluster.owner("keyfan:record"));
  const std::string tag = "{" + cluster.key_on(away) + "}";
  proxy.client()("MSET", "a:" + tag, "ann", "b:" + tag, "bob");
  proxy.stop();
  cluster.direct("DEL", "keyfan:record");
  away.freeze();
  proxy.write_config("cluster:\n  timeout: 500ms\nrules:\n" + bob + ann);
  proxy.restart();
  away.thaw();
  wait_until("the proxy serves", [&] { return !proxy.client()("GET", "a:" + tag).is_error(); });
  CHECK(proxy.client()("MGET", "a:" + tag, "b:" + tag) == array("ann", "bob"));
}

}  // namespace
}  // namespace keyfan::test
