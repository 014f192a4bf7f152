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
}

}  // namespace
}  // namespace keyfan::test
