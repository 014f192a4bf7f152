// Grouping destroys no other key.

#include <catch2/catch.hpp>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

const std::string attrs = "rules:\n- {name: attrs, match: 'user.*-*', strategy: grouped_strings}\n";

TEST_CASE("grouped neighbours: nothing overwrites an object but another hash") {
  Cluster cluster;
  const std::string beside =
      GENERATE("", "packed_strings, expected_keys: 1000", "chunked_string", "replicated");
  CAPTURE(beside);
  const Keyfan proxy(
      cluster, attrs + (beside.empty() ? "" : "- {name: users, match: 'user.*', strategy: " + beside + "}"));
  Client client = proxy.client();
  cluster.direct("HSET", "user.mary", "jane", "one person");
  client("SET", "{user.mary}text", "x");
  client("SADD", "members", "m");
  for (const Command& words : std::vector<Command>{{"SET", "user.mary", "v"},
                                                   {"SET", "user.mary", "v", "XX", "EX", "100"},
                                                   {"SETEX", "user.mary", "100", "v"},
                                                   {"MSET", "other", "v", "user.mary", "v"},
                                                   {"RENAME", "{user.mary}text", "user.mary"},
                                                   {"COPY", "members", "user.mary", "REPLACE"},
                                                   {"SUNIONSTORE", "user.mary", "members"},
                                                   {"BITOP", "NOT", "user.mary", "{user.mary}text"}}) {
    CAPTURE(words);
    CHECK(client(words).is_error("ERR keyfan refuses " + words[0]));
    REQUIRE(client("GET", "user.mary-jane") == "one person");
  }
  CHECK(client("SET", "user.mary", "v", "NX") == nil);
  if (beside.empty()) {
    const auto replies = client.pipeline({{"MULTI"}, {"SET", "user.mary", "v"}, {"EXEC"}});
    CHECK(replies[2][0].is_error("ERR keyfan refuses SET"));
  }
  CHECK(client("SET", "user.bob", "v") == "OK");
  CHECK(client("SET", "user.bob", "w") == "OK");
  client("HSET", "{user.mary}new", "jane", "another");
  CHECK(client("RENAME", "{user.mary}new", "user.mary") == "OK");
  CHECK(client("GET", "user.mary-jane") == "another");
}

TEST_CASE("grouped neighbours: only a hash that holds a grouped key is spared") {
  Cluster cluster;
  const std::string packing =
      GENERATE("", "- {name: rest, match: '*', strategy: packed_strings, expected_keys: 1000}");
  const Keyfan proxy(
      cluster,
      "rules:\n- {name: names, match: '*:name', strategy: grouped_strings, separator: ':'}\n" + packing);
  Client client = proxy.client();
  client("HSET", "unrelated", "age", 1);
  const auto replies = client.pipeline({{"SET", "unrelated", "x"}, {"GET", "unrelated"}});
  CHECK(replies[0] == "OK");
  CHECK(replies[1] == "x");
  client("HSET", "ann", "name", "Ann");
  CHECK(client("SET", "ann", "x").is_error("ERR keyfan refuses SET"));
  CHECK(client("RESTORE", "ann", 0, client("DUMP", "unrelated").text, "REPLACE")
            .is_error("ERR keyfan refuses RESTORE"));
  CHECK(client("RESTORE", "ann", 0, client("DUMP", "ann").text, "REPLACE") == "OK");
  CHECK(client("GET", "ann:name") == "Ann");
}

TEST_CASE("grouped neighbours: migrate stops at a string whose field holds another value") {
  Cluster cluster;
  cluster.direct("SET", "user.ann-name", "the string");
  cluster.direct("SET", "user.ann-age", 7);
  cluster.direct("HSET", "user.ann", "name", "the field", "age", 7);
  const Keyfan proxy(cluster, attrs);
  const Outcome stopped = proxy.run("migrate");
  CHECK(stopped.status == 1);
  CHECK_THAT(stopped.err, Catch::Contains("\"user.ann-name\""));
  CHECK(cluster.direct("GET", "user.ann-name") == "the string");

  cluster.direct("HDEL", "user.ann", "name");
  CHECK(proxy.run("migrate").status == 0);
  CHECK(cluster.direct("HMGET", "user.ann", "name", "age") == array("the string", "7"));
}

}  // namespace
}  // namespace keyfan::test
