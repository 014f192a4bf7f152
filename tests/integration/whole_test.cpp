// What needs a key in Redis's own form: WATCH, DUMP, and commands that know nothing of parts.

#include <catch2/catch.hpp>

#include "parts/layout.hpp"
#include "support/collections.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

constexpr std::string_view rules = R"(
cluster:
  timeout: 20s
rules:
  - {name: tight, match: 't:*', strategy: auto, split_at: 50, whole_up_to: 1KiB}
  - {name: strings, match: 's:*', strategy: chunked_string, part_size: 64}
  - {name: tiny, match: 'p:*', strategy: packed_strings, expected_keys: 1000}
  - {name: all, match: 'k:*', strategy: auto, split_at: 50}
)";

struct Whole {
  bool is_split(const std::string& key) { return cluster.direct("TYPE", key) == "stream"; }
  void fill(const std::string& key, const CollectionType& type) {
    REQUIRE_FALSE(client(type.adding(key, 0, 300)).is_error());
    redis.must(type.adding(key, 0, 300));
    wait_until("the key is split", [&] { return is_split(key); });
  }
  void compare(const Command& words) {
    CAPTURE(words);
    CHECK(client(words) == redis(words));
  }
  Reply exec(const Command& words) { return client.pipeline({{"MULTI"}, words, {"EXEC"}}).back(); }

  Cluster cluster;
  Redis redis;
  Keyfan proxy{cluster, rules};
  Client client = proxy.client();
};

TEST_CASE_METHOD(Whole, "whole: DUMP, RESTORE and SORT leave a key split") {
  for (const CollectionType& type : collection_types()) {
    const std::string key = "k:" + type.name;
    fill(key, type);
    REQUIRE(redis("RESTORE", "back", 0, client("DUMP", key).text, "REPLACE") == "OK");
    CHECK(type.are_numbered(redis(type.reading("back")).strings(), 300));
    compare(command("SORT_RO", key, "DESC", "LIMIT", 2, 3));
    compare(command("RESTORE", key, 0, redis("DUMP", key).text));
    CHECK(is_split(key));
    compare(command("RESTORE", key, 5'000'000, redis("DUMP", key).text, "REPLACE"));
    CHECK(client("TTL", key).integer() > 4000);
    wait_until("the restored key is split", [&] { return is_split(key); });
    CHECK(type.are_numbered(client(type.reading(key)).strings(), 300));
  }
  REQUIRE(client("SET", "s:k", std::string(1000, 'x')) == "OK");
  REQUIRE(redis("RESTORE", "back", 0, client("DUMP", "s:k").text, "REPLACE") == "OK");
  CHECK(redis("GET", "back") == std::string(1000, 'x'));
  CHECK(is_split("s:k"));
}

TEST_CASE_METHOD(Whole, "whole: a key stays so while it is marked, and is then split again") {
  const CollectionType& zsets = collection_types()[2];
  fill("k:z", zsets);
  compare({"GEOADD", "k:z", "13.4", "52.5", "berlin"});
  compare({"GEOHASH", "k:z", "berlin"});
  proxy.wait_for_log(R"(made "k:z" whole for GEOADD)");
  compare(zsets.adding("k:z", 300, 600));
  // Keys are judged in the order of their samples.
  fill("k:later", zsets);
  CHECK_FALSE(is_split("k:z"));
  REQUIRE(cluster.direct("DEL", parts::whole_mark("k:z")) == 1);
  wait_until("it is split again", [&] { return !client("ZADD", "k:z", 0, 0).is_error() && is_split("k:z"); });

  for (const Command& words : std::vector<Command>{{"SET", "s:{t}a", std::string(200, 'a')},
                                                   {"SET", "s:{t}b", std::string(150, 'a')},
                                                   {"LCS", "s:{t}a", "s:{t}b", "LEN"},
                                                   {"PFADD", "s:visitors", "a", "b"},
                                                   {"PFCOUNT", "s:visitors"}}) {
    compare(words);
  }
}

TEST_CASE_METHOD(Whole, "whole: beyond whole_up_to, the error names the key and the setting") {
  fill("t:z", collection_types()[2]);
  for (const Command& words :
       std::vector<Command>{{"GEOHASH", "t:z", "1"},
                            {"WATCH", "t:z"},
                            {"DUMP", "t:z"},
                            {"EVAL", "return redis.call('ZCARD', KEYS[1])", "1", "t:z"}}) {
    const Reply refusal = client(words);
    CHECK(refusal.is_error("ERR keyfan refuses " + words[0] + R"( on "t:z")"));
    CHECK(refusal.contains("whole_up_to"));
  }
  CHECK(is_split("t:z"));
  CHECK(client("ZCARD", "t:z") == 300);
}

TEST_CASE_METHOD(Whole, "whole: WATCH sees every write to a split or packed key, and no other") {
  Client other = proxy.client();
  fill("k:h", collection_types()[0]);
  wait_until("a key is packed",
             [&] { return client("SET", "p:{t}a", 1) == "OK" && cluster.direct("EXISTS", "p:{t}a") == 0; });
  struct Row {
    std::string key;
    Command meanwhile;
    bool breaks;
  };
  for (const Row& row :
       {Row{"k:h", {"HGET", "k:h", "7"}, false}, Row{"k:h", {"HSET", "k:h", "7", "x"}, true},
        Row{"p:{t}a", {"SET", "p:{t}neighbour", "1"}, false}, Row{"p:{t}a", {"GET", "p:{t}a"}, false},
        Row{"p:{t}a", {"SET", "p:{t}a", "1"}, true}, Row{"p:{t}absent", {"SET", "p:{t}absent", "1"}, true}}) {
    CAPTURE(row.meanwhile);
    REQUIRE(client("WATCH", row.key) == "OK");
    other(row.meanwhile);
    CHECK(exec({"EXISTS", row.key}).is_nil() == row.breaks);
  }
}

TEST_CASE_METHOD(Whole, "whole: a transaction beside a key under no rule, also while its slot migrates") {
  fill("k:{t}", collection_types()[0]);
  const std::vector<Command> both{{"MULTI"}, {"HINCRBY", "k:{t}", "n", "1"}, {"INCR", "{t}"}, {"EXEC"}};
  CHECK(client.pipeline(both).back() == array(1, 1));
  SlotMove move = cluster.begin_move(cluster.slot_of("t"), cluster.other_than(cluster.owner("t")));
  CHECK(client.pipeline(both).back() == array(2, 2));
  move.move_all_keys();
  CHECK(client.pipeline(both).back() == array(3, 3));
  move.finish();
  CHECK(client("HLEN", "k:{t}") == 301);
}

}  // namespace
}  // namespace keyfan::test
