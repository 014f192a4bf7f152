// SORT whose patterns name keys under rules.

#include <catch2/catch.hpp>

#include "support/crowd.hpp"

namespace keyfan::test {
namespace {

constexpr std::string_view settings = R"(cluster:
  timeout: 20s
rules:
  - {name: h, match: 'h:*', strategy: bucketed_hash, split_at: 0, buckets: 3}
  - {name: p, match: 'p:*', strategy: packed_strings, expected_keys: 100}
  - {name: s, match: 's:*', strategy: chunked_string, part_size: 64}
  - {name: g, match: 'g.*', strategy: grouped_strings}
)";

TEST_CASE("sort: patterns read split, packed and grouped keys") {
  Cluster cluster;
  const Keyfan proxy(cluster, settings);
  const Redis reference;
  const int protocol = GENERATE(2, 3);
  Client client = proxy.client(protocol);
  Client expected = reference.client(protocol);
  const auto compare = [&](const Command& words) {
    CAPTURE(words);
    CHECK(client(words) == expected(words));
  };
  for (int i = 0; i < 9; ++i) {
    const std::string id = std::to_string(i);
    compare({"RPUSH", "list{t}", id});
    compare({"SADD", "set", id});
    compare({"ZADD", "zset", std::to_string(-i), id});
    if (i == 4) continue;
    compare({"HSET", "h:{t}" + id, "w", std::to_string(i * 7 % 9), "name", "n" + std::to_string(i * 5 % 9)});
    compare({"SET", "p:{t}" + id, std::to_string(i * 4 % 9) + ".5"});
    compare({"SET", "s:" + id, std::string(200, static_cast<char>('z' - i))});
    compare({"SET", "g." + id + "-age", std::to_string(i % 3)});
  }
  REQUIRE(cluster.direct("TYPE", "h:{t}1") == "stream");

  const std::vector<Command> options{
      {"BY", "h:{t}*->w"},
      {"BY", "h:{t}*->name", "ALPHA", "DESC", "GET", "#", "GET", "s:*"},
      {"BY", "h:{t}*->name"},
      {"BY", "p:{t}*", "LIMIT", "2", "3", "GET", "h:{t}*->name", "GET", "h:{t}*", "GET", "p:{t}*->f"},
      {"BY", "g.*-age", "DESC", "GET", "g.*-age", "GET", "g.*-age->f", "GET", "#", "GET", "fixed"},
      {"BY", "s:*", "ALPHA", "LIMIT", "-1", "-1"},
      {"BY", "nosort", "DESC", "LIMIT", "1", "4", "GET", "p:{t}*"},
      {"GET", "p:{t}*", "ALPHA", "LIMIT", "20", "1"},
      {"GET", "h:{t}*->", "GET", "p:{t}*", "LIMIT", "7", "9"},
      {"GET", "p:{t}*", "LIMIT", "x", "1"},
      {"GET", "p:{t}*", "WRONG"},
  };
  for (const Command& option : options) {
    for (const char* key : {"list{t}", "set", "zset", "absent", "p:{t}1"}) {
      compare(command("SORT_RO", key, option));
      compare(command("SORT", key, option, "STORE", "out"));
      compare({"LRANGE", "out", "0", "-1"});
    }
  }
  for (const char* destination : {"h:{t}1", "p:{t}1", "s:1", "list{t}", "set"}) {
    compare({"SORT", "set", "BY", "p:{t}*", "STORE", destination});
    compare({"LRANGE", destination, "0", "-1"});
  }
  CHECK(cluster.keys("keyfan:staged:*").empty());

  const auto replies = client.pipeline({{"MULTI"}, {"SORT", "list{t}", "BY", "p:{t}*"}, {"EXEC"}});
  CHECK(replies[1].contains("cannot make this transaction atomic"));
}

TEST_CASE("sort: a STORE onto its own key loses no write") {
  Cluster cluster;
  const Keyfan proxy(cluster, settings);
  constexpr int pushes = 200;
  on_clients(2, proxy, proxy, [](Client& client, int number) {
    for (int i = 0; i < (number == 0 ? pushes : 20); ++i) {
      const Reply reply =
          number == 0 ? client("RPUSH", "k", i) : client("SORT", "k", "BY", "p:*", "STORE", "k");
      insist(!reply.is_error(), reply);
    }
  });
  CHECK(proxy.client()("LLEN", "k") == pushes);
}

}  // namespace
}  // namespace keyfan::test
