// Reads under rules while the nodes refuse or pause writes.

#include <catch2/catch.hpp>
#include <filesystem>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

const std::string rules = R"(
rules:
  - {name: hash, match: "hash:*", strategy: bucketed_hash, split_at: 100, buckets: 8}
  - {name: small, match: "small:*", strategy: packed_strings, expected_keys: 1000}
  - {name: attrs, match: "user.*-*", strategy: grouped_strings}
)";
const std::string long_text(20'000, 'x');

TEST_CASE("refused writes: packed and grouped keys are read while nodes refuse writes") {
  Cluster cluster({.primaries = 1});
  Redis& node = cluster.node(0);
  const Redis standalone;
  const Keyfan proxy(cluster,
                     rules + "  - {name: split, match: user.split, strategy: bucketed_hash, split_at: 0}");
  const int protocol = GENERATE(2, 3);
  Client client = proxy.client(protocol);
  Client model = standalone.client(protocol);
  const std::string value = "\x81string\xff";
  CHECK(client("HSET", "user.split", "a", value) == 1);
  model("SET", "user.split-a", value);
  for (const Command& words :
       {command("SET", "small:{t}a", value), command("SET", "small:{t}long", long_text),
        command("SET", "user.1-a", value), command("SET", "small:{t}empty", ""),
        command("SET", "user.1-empty", ""), command("RPUSH", "small:{t}list", 1, 2)})
    REQUIRE(client(words) == model(words));
  REQUIRE(node("EXISTS", "small:{t}a") == 0);
  REQUIRE(node("EXISTS", "user.1-a") == 0);

  std::vector<Command> reads{{"MGET", "small:{t}a", "small:{t}long", "small:{t}none"},
                             {"EXISTS", "small:{t}a", "small:{t}list", "small:{t}none", "small:{t}a"},
                             {"TOUCH", "small:{t}a", "small:{t}long"},
                             {"MGET", "user.1-a", "user.1-none", "user.2-a"},
                             {"EXISTS", "user.1-a", "user.1-empty"},
                             {"LRANGE", "small:{t}list", "0", "-1"},
                             {"DUMP", "small:{t}long"},
                             {"TYPE", "hash:none"}};
  for (const std::string key : {"small:{t}a", "small:{t}long", "small:{t}empty", "small:{t}none", "user.1-a",
                                "user.1-empty", "user.1-none", "user.split-a", "user.split-none"}) {
    for (const std::string name :
         {"GET", "STRLEN", "EXISTS", "TYPE", "TTL", "PEXPIRETIME", "TOUCH", "BITCOUNT"})
      reads.push_back({name, key});
    reads.push_back(command("GETRANGE", key, 1, -2));
    reads.push_back(command("GETBIT", key, 7));
    reads.push_back(command("BITCOUNT", key, 3, -3, "BIT"));
    reads.push_back(command("BITPOS", key, 0, -1));
    reads.push_back(command("BITFIELD_RO", key, "GET", "i12", 0, "GET", "u8", "#7"));
  }
  const auto check_reads = [&](const char* state) {
    for (const Command& words : reads) {
      CAPTURE(state, words);
      CHECK(client(words) == model(words));
    }
  };

  node.must("CONFIG", "SET", "maxmemory", 1);
  REQUIRE(client("SET", "small:{t}a", "v").is_error("OOM"));
  check_reads("full");
  node.must("CONFIG", "SET", "maxmemory", 0, "min-replicas-to-write", 1);
  REQUIRE(client("SET", "small:{t}a", "v").is_error("NOREPLICAS"));
  check_reads("short of replicas");

  // A save cannot replace a folder.
  node.must("CONFIG", "SET", "min-replicas-to-write", 0, "save", "3600 1");
  std::filesystem::create_directory(node.must("CONFIG", "GET", "dir")[1].text + "/dump.rdb");
  node.must("BGSAVE");
  wait_until("the save has failed", [&] { return node("SET", "probe", 1).is_error("MISCONF"); });
  check_reads("after a failed save");
}

TEST_CASE("refused writes: ranges of a packed value that is not unpacked are Redis's") {
  const Cluster cluster({.primaries = 1});
  const Redis standalone;
  const Keyfan proxy(cluster, rules);
  std::vector<Command> commands;
  for (const std::string& value :
       {std::string{}, std::string(2, '\0'), std::string(2, '\xff'), std::string{"\x0f\xf0\x81"}}) {
    commands.push_back(command("SET", "small:a", value));
    for (const int first : {-30, -9, -3, -2, -1, 0, 1, 2, 3, 9, 30}) {
      commands.push_back(command("GETBIT", "small:a", first));
      commands.push_back(command("BITCOUNT", "small:a", first));
      commands.push_back(
          command("BITFIELD_RO", "small:a", "GET", "i9", first, "GET", "i64", "#0", "GET", "u3", 5));
      for (const int bit : {0, 1}) commands.push_back(command("BITPOS", "small:a", bit, first));
      for (const int last : {-40, -9, -3, -1, 0, 1, 2, 9, 30}) {
        commands.push_back(command("GETRANGE", "small:a", first, last));
        for (const std::string unit : {"byte", "BIT"}) {
          commands.push_back(command("BITCOUNT", "small:a", first, last, unit));
          for (const int bit : {0, 1})
            commands.push_back(command("BITPOS", "small:a", bit, first, last, unit));
        }
      }
    }
  }
  const std::vector<Reply> replies = proxy.client().pipeline(commands);
  const std::vector<Reply> expected = standalone.client().pipeline(commands);
  for (std::size_t i = 0; i < commands.size(); ++i) {
    CAPTURE(i, commands[i]);
    CHECK(replies[i] == expected[i]);
  }
}

TEST_CASE("refused writes: keyfan's reads do not wait for a pause of writes") {
  Cluster cluster({.primaries = 1});
  Redis& node = cluster.node(0);
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  for (const std::string key : {"small:a", "user.1-a"}) CHECK(client("SET", key, "value") == "OK");
  CHECK(client("HSET", "hash:1", "f", "v") == 1);
  CHECK(client("HSET", "small:hash", "f", "v") == 1);
  node.must("CLIENT", "PAUSE", 600'000, "WRITE");
  for (const std::string key : {"small:a", "user.1-a"}) {
    CHECK(client("GET", key) == "value");
    CHECK(client("GETRANGE", key, 1, 2) == "al");
    CHECK(client("TTL", key) == -1);
  }
  CHECK(client("TYPE", "hash:1") == "hash");
  CHECK(client("HGET", "small:hash", "f") == "v");
  node.must("CLIENT", "UNPAUSE");
}

}  // namespace
}  // namespace keyfan::test
