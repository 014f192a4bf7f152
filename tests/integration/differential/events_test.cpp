// Sends seeded random commands to keyfan and to a standalone Redis, and compares the keyspace events that a
// subscriber of another proxy hears for each. SEED and LENGTH work as in differential_test.cpp.

#include <catch2/catch.hpp>

#include "integration/differential/families.hpp"
#include "resp/words.hpp"
#include "support/collections.hpp"
#include "support/crowd.hpp"
#include "support/environment.hpp"

namespace keyfan::test::differential {
namespace {

/// A subscriber to the events of the keys that start with `d:`, and of keyfan's own.
class Listener {
 public:
  Listener(Client client, std::vector<Redis*> nodes) : client_(std::move(client)), nodes_(std::move(nodes)) {
    client_("PSUBSCRIBE", "__key*");
  }

  /// A line for each kind of channel and key, with its events in order.
  ///
  /// Each node's messages come in order, so each marks their end. A mark comes once from every node.
  std::string since_last() {
    for (Redis* node : nodes_) node->must("PUBLISH", "__keyspace@0__:end", node->port());
    std::map<std::string, std::string> heard;
    for (std::size_t ends = 0; ends < nodes_.size() * nodes_.size();) {
      const Reply message = client_.read();
      const bool by_key = message[2].text.starts_with("__keyspace");
      const std::string name = message[2].text.substr(message[2].text.find(':') + 1);
      const std::string& key = by_key ? name : message[3].text;
      ends += key == "end" ? 1 : 0;
      const bool is_object = key == "d:a" || key == "d:b";
      if ((key.starts_with("d:") && !is_object) || key.starts_with("keyfan"))
        heard[(by_key ? "keyspace " : "keyevent ") + key] += (by_key ? message[3].text : name) + " ";
    }
    std::string lines;
    for (const auto& [subject, events] : heard)
      lines.append(subject).append(": ").append(events).append("\n");
    return lines;
  }

 private:
  Client client_;
  std::vector<Redis*> nodes_;
};

struct Stage {
  Stage(const std::string& rule, const std::string& classes)
      : cluster({.options = {"--notify-keyspace-events", classes}}),
        reference({"--notify-keyspace-events", classes}),
        settings("cluster:\n  timeout: 20s\nrules: [{name: tested, match: 'd:*', strategy: " + rule + "}]") {}

  void compare(const Command& words) {
    CAPTURE(words);
    const Reply reply = client(words);
    CAPTURE(reply);
    if (reply.is_error("CROSSSLOT")) return;
    REQUIRE(reply.is_error() == reference(words).is_error());
    REQUIRE(listener.since_last() == expected.since_last());
  }

  void compare_transaction(std::vector<Command> commands) {
    CAPTURE(commands);
    commands.insert(commands.begin(), {"MULTI"});
    commands.push_back({"EXEC"});
    const Reply reply = client.pipeline(commands).back();
    CAPTURE(reply);
    REQUIRE(reply.is_error() == reference.client().pipeline(commands).back().is_error());
    REQUIRE(listener.since_last() == expected.since_last());
  }

  void make_big(const std::string& key, Command write) {
    write.insert(write.begin() + 1, key);
    wait_until("the key is split", [&] {
      compare(write);
      return cluster.direct("TYPE", key) == "stream";
    });
  }

  Cluster cluster;
  Redis reference;
  std::string settings;
  Keyfan writer{cluster, settings};
  Keyfan other{cluster, settings};
  Client client = writer.client();
  Listener listener{other.client(), cluster.primaries()};
  Listener expected{reference.client(), {&reference}};
};

struct Row {
  std::string rule;
  std::vector<const Family*> families;
  Command make_big = {};
  std::vector<std::string> keys = {"d:{t}1", "d:{t}2", "d:3"};
  std::vector<std::string> refused = {};
  bool migrate_first = false;
};

void play(const Row& row) {
  Stage stage{row.rule, "KEA"};
  if (row.migrate_first) REQUIRE(stage.writer.run("migrate").status == 0);
  const std::uint64_t seed = number_from_environment("SEED", 1);
  Generator generator{seed, row.keys};
  const auto is_refused = [&](const std::string& word) {
    return std::ranges::count(row.refused, resp::upper_case(word)) > 0;
  };
  for (std::size_t round = 0; round < 24 * number_from_environment("LENGTH", 1); ++round) {
    INFO("SEED=" << seed << ", round " << round);
    stage.client = stage.writer.client(round % 2 == 0 ? 2 : 3);
    stage.compare(command("DEL", row.keys));
    for (const std::string& key : row.keys) {
      if (!row.make_big.empty() && generator.chance(80)) stage.make_big(key, row.make_big);
    }
    for (int sent = 0; sent < 30; ++sent) {
      const Step step = generator.draw(*generator.one_of(row.families));
      // Key by key, a key that is named twice is set once.
      const auto is_set_twice = [&](const std::string& key) {
        return resp::is(step.words[0], "mset") && std::ranges::count(step.words, key) > 1;
      };
      if (std::ranges::none_of(step.words, is_refused) && std::ranges::none_of(row.keys, is_set_twice))
        stage.compare(step.words);
    }
  }
}

const Command six_fields{"HSET", "f0", "a", "f1", "b", "f2", "c", "f3", "d", "f4", "e", "n0", "1"};

TEST_CASE("events: bucketed_hash") {
  play({"bucketed_hash, split_at: 4, buckets: 3",
        {&hashes, &hashes, &hashes, &keyspace, &renames},
        six_fields});
}

TEST_CASE("events: bucketed_hash with field TTLs") {
  if (Redis{}("COMMAND", "INFO", "httl")[0].is_nil()) return;
  play({"bucketed_hash, split_at: 4, buckets: 3", {&field_ttls}, six_fields});
}

TEST_CASE("events: bucketed_set") {
  const Family endings{{{2, "SMOVE $key $key m0..5"}, {1, "SPOP $key 0|99"}}};
  play({"bucketed_set, split_at: 2, buckets: 3",
        {&sets, &sets, &sets, &endings, &endings, &keyspace},
        {"SADD", "m0", "m1", "m2"}});
}

TEST_CASE("events: bucketed_zset") {
  const Family pops{{{1, "ZMPOP 2 d:{t}1 d:{t}2 MIN|MAX COUNT 1..5"}, {1, "BZPOPMIN d:{t}1 d:{t}2 0.01"}}};
  play({"bucketed_zset, split_at: 2, buckets: 3",
        {&sorted_sets, &sorted_sets, &sorted_sets, &sorted_sets, &pops, &keyspace},
        {"ZADD", "1", "m0", "1", "m1", "-2", "m2", "0.1", "m3"}});
}

TEST_CASE("events: segmented_list") {
  play({"segmented_list, split_at: 4, segment: 2",
        {&lists, &lists, &lists, &list_moves, &list_moves, &keyspace, &renames},
        {"RPUSH", "e0", "e1", "e2", "e3", "e4", "e5", "e6", "e7"},
        {"d:{t}1", "d:{t}2", "d:{t}3"}});
}

TEST_CASE("events: chunked_string") {
  play({"chunked_string, part_size: 64",
        {&strings, &strings, &bitmaps, &bitmaps, &keyspace, &renames},
        {"SET", std::string(170, 'v')}});
}

TEST_CASE("events: packed_strings") {
  play({"packed_strings, expected_keys: 1000", {&strings, &strings, &bitmaps, &keyspace, &renames, &sets}});
}

TEST_CASE("events: grouped_strings") {
  play({.rule = "grouped_strings",
        .families = {&strings, &strings, &bitmaps, &keyspace, &renames},
        .keys = {"d:a-1", "d:a-2", "d:b-1"},
        .refused = {"EX",       "PX",        "EXAT",  "PXAT",  "SETEX", "PSETEX", "EXPIRE", "PEXPIRE",
                    "EXPIREAT", "PEXPIREAT", "HSET",  "RPUSH", "SADD",  "ZADD",   "XADD",   "HLEN",
                    "LLEN",     "SCARD",     "ZCARD", "XLEN",  "LPOP",  "XRANGE", "XDEL",   "XTRIM"},
        .migrate_first = GENERATE(false, true)});
}

TEST_CASE("events: only the classes and channels that are on") {
  Stage stage{"bucketed_hash, split_at: 0, buckets: 3", GENERATE("Kh", "Eg", "KEn", "A", "")};
  stage.make_big("d:1", {"HSET", "f", "1"});
  for (const Command& words : std::vector<Command>{{"HSET", "d:1", "g", "2"},
                                                   {"EXPIRE", "d:1", "1000"},
                                                   {"RENAME", "d:1", "d:2"},
                                                   {"HDEL", "d:2", "f", "g"},
                                                   {"MSET", "d:1", "a", "d:2", "b"}}) {
    stage.compare(words);
  }
}

TEST_CASE("events: a transaction under locks tells of each command") {
  Stage stage{"auto, split_at: 4, split_size: 64KiB", "KEA"};
  stage.make_big("d:hash", six_fields);
  stage.make_big("d:list", {"RPUSH", "a", "b", "c", "d", "e", "f"});
  stage.make_big("d:text", {"SET", std::string(100'000, 'v')});
  const std::vector<std::vector<Command>> transactions{
      {{"HSET", "d:hash", "g", "1"}, {"EXPIRE", "d:hash", "1000"}},
      {{"HSET", "d:hash", "g", "2"}, {"EXPIRE", "d:hash", "1001"}},
      {{"PERSIST", "d:hash"}, {"EXPIRE", "d:hash", "900"}, {"HDEL", "d:hash", "g"}, {"PERSIST", "d:hash"}},
      {{"SET", "d:1", "a", "EX", "1000"}, {"DEL", "d:1"}, {"SET", "d:1", "b"}, {"SADD", "d:2", "m"}},
      {{"SPOP", "d:2"}, {"SADD", "d:2", "m"}, {"GETEX", "d:1", "EX", "500"}, {"GETEX", "d:1", "PERSIST"}},
      {{"SREM", "d:2", "m"}, {"EXPIRE", "d:1", "0"}, {"EXPIRE", "d:3", "10"}},
      {{"EXPIRE", "d:text", "1000"},
       {"APPEND", "d:text", "!"},
       {"LPOP", "d:list"},
       {"EXPIRE", "d:list", "1000"}},
      {{"LTRIM", "d:list", "1", "0"}, {"RPUSH", "d:list", "x"}, {"HINCRBY", "d:hash", "n0", "1"}},
      {{"BLPOP", "d:list", "1"}, {"GEOADD", "d:4", "1", "2", "m"}, {"ZMPOP", "1", "d:4", "MAX"}},
      {{"XADD", "d:5", "1-1", "f", "v"},
       {"XGROUP", "CREATE", "d:5", "g", "0"},
       {"XDEL", "d:5", "1-1"},
       {"INCR", "d:1"}},
  };
  for (const std::vector<Command>& commands : transactions) stage.compare_transaction(commands);
  CHECK(stage.cluster.direct("TYPE", "d:hash") == "stream");
}

TEST_CASE("events: a move says nothing, and hides no write") {
  Stage stage{"bucketed_hash, split_at: 100, buckets: 3", "KA"};
  const CollectionType& type = collection_types()[0];
  stage.compare(type.adding("d:1", 0, 90));
  stage.compare({"EXPIRE", "d:1", "1000"});
  std::string expected;
  for (int field = 90, after_split = 0; after_split < 300; ++field) {
    stage.client(type.adding("d:1", field, field + 1));
    expected += "hset ";
    after_split += stage.cluster.direct("TYPE", "d:1") == "stream" ? 1 : 0;
  }
  CHECK(stage.listener.since_last() == "keyspace d:1: " + expected + "\n");

  stage.other.write_config("");
  REQUIRE(stage.other.run("migrate", {"--prune"}).status == 0);
  REQUIRE(stage.cluster.direct("TYPE", "d:1") == "hash");
  CHECK(stage.listener.since_last().empty());
}

}  // namespace
}  // namespace keyfan::test::differential
