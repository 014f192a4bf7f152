#pragma once

#include <catch2/catch.hpp>

#include "rules/database.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test::databases {

inline const std::string wide_rule =
    "rules: [{name: all, match: '*', strategy: auto, split_at: 20, cache: 10s}]";

inline Client selected(Client client, int database) {
  REQUIRE(client("SELECT", database) == "OK");
  return client;
}

inline int slot_of_database(unsigned number) {
  return static_cast<int>(cluster::number_of(Database::numbered(number)->slot));
}

inline void fill(Client& client, const std::string& start, int count) {
  Command words{"MSET"};
  for (int i = 0; i < count; ++i) append(words, command(start + std::to_string(i), i));
  REQUIRE(client(words) == "OK");
}

struct Twins {
  explicit Twins(const std::string& yaml = "", const Command& options = {})
      : cluster({.options = options}),
        proxy(cluster, "cluster:\n  timeout: 20s\n" + yaml),
        reference(options) {}

  void compare(const std::vector<Command>& commands) {
    const std::vector<Reply> replies = client.pipeline(commands);
    const std::vector<Reply> wanted = expected.pipeline(commands);
    for (std::size_t i = 0; i < commands.size(); ++i) {
      CAPTURE(i, commands[i]);
      CHECK(replies[i] == wanted[i]);
    }
  }

  Cluster cluster;
  Keyfan proxy;
  Redis reference;
  Client client = proxy.client();
  Client expected = reference.client();
};

}  // namespace keyfan::test::databases
