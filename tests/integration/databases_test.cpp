#include <catch2/catch.hpp>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

TEST_CASE("databases: there is one, however many the nodes have") {
  const bool may_have_more = Redis{}("CONFIG", "GET", "cluster-databases").size() > 0;
  Cluster cluster({.options = may_have_more ? Command{"--cluster-databases", "4"} : Command{}});
  const Keyfan proxy(cluster, "rules: [{name: h, match: 'h:*', strategy: bucketed_hash}]");
  const Redis reference({"--databases", "1"});
  Client client = proxy.client();
  Client expected = reference.client();
  std::vector<Command> commands{{"MSET", "{t}a", "copy", "{t}b", "precious", "c", "far", "h:a", "ruled"}};
  for (const std::string to : {"{t}b", "c", "h:a"}) {
    commands.push_back({"COPY", "{t}a", to, "DB", "1", "REPLACE"});
    commands.push_back({"COPY", "{t}a", to, "replace", "db", "0", "db", "2"});
    commands.push_back({"COPY", "{t}a", to, "DB", "1", "DB", "0", "REPLACE"});
    commands.push_back({"COPY", "{t}a", to, "DB", "0"});
    commands.push_back({"COPY", "{t}a", to, "WRONG", "DB", "1"});
    for (const char* index : {"1", "0", "-1", "x"}) commands.push_back({"MOVE", to, index});
  }
  const std::vector<Command> rest{{"SWAPDB", "0", "0"},
                                  {"SWAPDB", "0", "1"},
                                  {"SWAPDB", "x", "0"},
                                  {"SWAPDB", "1", "x"},
                                  {"SELECT", "1"},
                                  {"MULTI"},
                                  {"COPY", "{t}a", "{t}b", "DB", "1", "REPLACE"},
                                  {"APPEND", "{t}a", "!"},
                                  {"MOVE", "{t}a", "1"},
                                  {"SWAPDB", "0", "1"},
                                  {"COPY", "{t}a", "{t}c", "DB", "0"},
                                  {"SELECT", "1"},
                                  {"EXEC"},
                                  {"MGET", "{t}a", "{t}b", "{t}c", "c", "h:a"}};
  commands.insert(commands.end(), rest.begin(), rest.end());
  for (const Command& words : commands) {
    CAPTURE(words);
    CHECK(client(words) == expected(words));
  }
  for (Redis* node : cluster.primaries()) CHECK_FALSE(node->info("keyspace").contains("db1"));
}

}  // namespace
}  // namespace keyfan::test
