// Sends seeded random pipelines to keyfan and to a standalone Redis, and compares every reply.
// SEED chooses the commands, and LENGTH multiplies their number:
//
//     SEED=7 LENGTH=10 ./dev test differential
//
// A new strategy adds a row at the end of this file, and a family if it brings new commands.

#include <catch2/catch.hpp>

#include "integration/differential/comparison.hpp"
#include "integration/differential/families.hpp"
#include "parts/layout.hpp"
#include "resp/words.hpp"
#include "support/environment.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test::differential {
namespace {

using namespace std::string_literals;

constexpr std::size_t commands_per_round = 150;
constexpr std::size_t deepest_pipeline = 24;

struct Row {
  /// The settings of a rule that matches "d:*"; empty for no rule.
  std::string rule;
  /// Each round takes most of its commands from the next of these.
  std::vector<const Family*> leading;
  /// The rest comes from these and the leading ones.
  std::vector<const Family*> others = {&keyspace};
  /// For a rule that splits: a write, without its key, that makes a key big. Most rounds then start from
  /// split keys.
  Command make_big = {};
  /// Those that do not start with "d:" are under no rule.
  std::vector<std::string> keys = {"d:1", "d:{tag}", "d:\r\n\0\xff }{"s, "plain"};
  /// No command with one of these words is sent, since the rule refuses it.
  std::vector<std::string> refused = {};
  bool migrate_first = false;
  /// Further rules, each behind a comma.
  std::string other_rules = {};
  std::size_t rounds = 14;
  /// The commands go in short transactions. Where one makes a key whole, the key is soon split again.
  bool transacts = false;
  int database = 0;
};

/// Returns once the cluster holds a descriptor under the name of each key that the rule matches.
void split_keys(const Row& row, Cluster& cluster, Comparison& comparison) {
  std::size_t tries = 0;  // A key that has another type by now is never split.
  wait_until("big keys are split", [&] {
    bool all_split = true;
    for (const std::string& key : row.keys) {
      if (!key.starts_with("d:") || cluster.direct("TYPE", key) == "stream") continue;
      cluster.direct("DEL", parts::whole_mark(key));
      if (row.transacts && cluster.direct("TYPE", key) != "none" && tries++ % 8 == 7)
        comparison.run_exact(command("DEL", key));
      Command write = row.make_big;
      write.insert(write.begin() + 1, key);
      comparison.run_exact(write);
      all_split = false;
    }
    return all_split;
  });
}

void run_round(const Row& row, std::size_t round, Generator& generator, Comparison& comparison,
               Cluster* cluster) {
  for (std::size_t sent = 0; sent < commands_per_round;) {
    std::vector<Step> pipeline(
        generator.chance(30) ? 1 : 1 + generator.below(row.transacts ? 6 : deepest_pipeline));
    for (Step& step : pipeline) {
      const Family* family = row.leading[round % row.leading.size()];
      if (generator.chance(25)) family = generator.one_of(generator.chance(85) ? row.others : row.leading);
      const auto is_refused = [&](const std::string& word) {
        return std::ranges::count(row.refused, resp::upper_case(word)) > 0;
      };
      do {
        // Nonsense in a key's place would take a transaction to another slot.
        step = generator.draw(*family, !row.transacts);
      } while (std::ranges::any_of(step.words, is_refused));
    }
    if (row.transacts) {
      if (cluster != nullptr && !row.make_big.empty() && generator.chance(20))
        split_keys(row, *cluster, comparison);
      comparison.run_as_transaction(pipeline);
    } else {
      comparison.run(pipeline);
    }
    sent += pipeline.size();
  }
  for (const std::string& key : row.keys) comparison.audit(key);
}

/// Plays the row against whatever listens on `port`. `cluster` is needed only by rows that split.
void play(const Row& row, Port port, Cluster* cluster) {
  const Redis reference;
  const std::uint64_t seed = number_from_environment("SEED", 1);
  Generator generator(seed, row.keys);

  for (const int protocol : {2, 3}) {
    Comparison comparison(Client(port, protocol), reference.client(protocol));
    comparison.run_exact(command("SELECT", row.database));
    for (std::size_t round = 0; round < row.rounds * number_from_environment("LENGTH", 1); ++round) {
      INFO("SEED=" << seed << ", RESP" << protocol << ", round " << round);
      REQUIRE_NOTHROW([&] {
        comparison.run_exact(command("DEL", row.keys));
        if (!row.make_big.empty() && round % 4 != 3) split_keys(row, *cluster, comparison);
        run_round(row, round, generator, comparison, cluster);
      }());
    }
  }
}

void play_against_keyfan(const Row& row) {
  Cluster cluster;
  const Keyfan proxy(cluster, row.rule.empty() ? ""
                                               : "rules: [{name: tested, match: 'd:*', " + row.rule + "}" +
                                                     row.other_rules + "]");
  if (row.migrate_first) REQUIRE(proxy.run("migrate").status == 0);
  play(row, proxy.port(), &cluster);
}

const std::vector<const Family*> every_family = {&strings,     &bitmaps, &hashes,  &sets,
                                                 &sorted_sets, &lists,   &keyspace};
const Command six_fields = {"HSET", "f0", "a", "f1", "b", "f2", "c", "f3", "d", "f4", "e", "n0", "1"};

TEST_CASE("differential: Redis agrees with Redis") {
  const Redis subject(
      {"--hash-max-listpack-entries", "0", "--set-max-intset-entries", "0"});  // Other orders.
  play({.leading = every_family}, subject.port(), nullptr);
}

TEST_CASE("differential: a numbered database, on keys of any slot and under no rule") {
  std::vector<const Family*> families = every_family;
  families.insert(families.end(), {&renames, &set_moves, &sorted_pops, &list_moves});
  play_against_keyfan({.rule = "strategy: auto, split_at: 2",
                       .leading = families,
                       .keys = {"d:1", "{tag}", "", "keyfan:db:1:{0}:\r\n"},
                       .refused = {"DB"},
                       .rounds = families.size(),
                       .transacts = GENERATE(false, true),
                       .database = 3});
}

TEST_CASE("differential: every kind of check notices a difference") {
  Redis subject;
  Redis reference;
  subject.must("HSET", "k", "f", "wrong");
  subject.must("PEXPIREAT", "k", 4102444800001);
  reference.must("HSET", "k", "f", "right");
  reference.must("PEXPIREAT", "k", 4102444800000);
  Comparison comparison(subject.client(), reference.client());

  const auto differs = [&](const Command& words, const Form& form) {
    CHECK_THROWS_AS(comparison.run({{words, &form}}), Difference);
  };
  differs({"HGET", "k", "f"}, {1, ""});
  differs({"HGETALL", "k"}, {1, "", Check::unordered, 2});
  differs({"HSCAN", "k", "0"}, {1, "", Check::scan, 2});
  differs({"HRANDFIELD", "k", "1", "WITHVALUES"}, {1, "", Check::pick, 2, {"HGETALL"}});
  differs({"PEXPIRETIME", "k"}, {1, "", Check::millis});
  subject.must("EXPIRE", "k", 10000);
  differs({"TTL", "k"}, {1, "", Check::seconds});
}

TEST_CASE("differential: no rule") { play_against_keyfan({.leading = every_family}); }

TEST_CASE("differential: bucketed_hash split from the first write") {
  play_against_keyfan({.rule = "strategy: bucketed_hash, split_at: 0, buckets: 7",
                       .leading = {&hashes},
                       .others = {&keyspace, &keyspace, &keyspace, &strings},
                       .make_big = six_fields});
}

TEST_CASE("differential: bucketed_hash split as it grows") {
  play_against_keyfan({.rule = "strategy: bucketed_hash, split_at: 4, buckets: auto",
                       .leading = {&hashes},
                       .others = {&keyspace, &keyspace, &keyspace, &strings},
                       .make_big = six_fields});
}

/// Redis 7.0 answers nearly all of such a row with errors, so there one round will do.
void play_newer(Row row) {
  row.rounds = Redis{}("COMMAND", "INFO", "httl")[0].is_nil() ? 1 : 6;
  play_against_keyfan(row);
}

TEST_CASE("differential: newer commands on hashes") {
  const std::string rule = GENERATE("strategy: bucketed_hash, split_at: 4, buckets: 3",
                                    "strategy: bucketed_hash, split_at: 0, buckets: 7, cache: {ttl: 1h}");
  INFO(rule);
  play_newer({.rule = rule,
              .leading = {&field_ttls},
              .others = {&keyspace, &renames},
              .make_big = six_fields,
              .keys = {"d:1", "d:{t}\0"s, "plain", "hot:1"},
              .refused = {"9223372036854775000"},
              .other_rules = ", {name: c, match: 'hot:*', strategy: replicated, copies: 2}"});
}

TEST_CASE("differential: newer commands on sorted sets") {
  play_newer({.rule = "strategy: bucketed_zset, split_at: 2, buckets: 3",
              .leading = {&newer_sorted_sets},
              .others = {&sorted_sets},
              .make_big = {"ZADD", "1", "m0", "0.1", "m1", "inf", "m2"}});
}

TEST_CASE("differential: newer commands on bitmaps") {
  play_newer({.rule = "strategy: sharded_bitmap, part_size: 64",
              .leading = {&newer_bitmaps},
              .others = {&bitmaps},
              .make_big = {"SETBIT", "1500", "1"}});
}

TEST_CASE("differential: newer commands on packed strings") {
  play_newer({.rule = "strategy: packed_strings, expected_keys: 1000", .leading = {&comparisons}});
}

TEST_CASE("differential: transactions on split keys, across slots") {
  Command many{"RPUSH"};
  for (int i = 0; i < 40; ++i) many.push_back("e" + std::to_string(i * i % 13));
  const auto [family, make_big] = GENERATE_COPY(table<const Family*, Command>({
      {&hashes, six_fields},
      {&sets, {"SADD", "m0", "m1", "m2", "m3", "m4", "m5"}},
      {&sorted_sets, {"ZADD", "1", "m0", "2", "m1", "2", "m2", "3", "m3", "4", "m4", "5", "m5"}},
      {&lists, many},
      {&bitmaps, {"SETBIT", "1500", "1"}},
  }));
  INFO(make_big[0]);
  play_against_keyfan(
      {.rule = family == &bitmaps ? "strategy: sharded_bitmap, part_size: 64" : "strategy: auto, split_at: 4",
       .leading = {family},
       .make_big = make_big,
       .keys = {"d:1", "d:\r\n\0\xff }{"s},
       .refused = {"SUNION", "SINTER", "SDIFF", "SUNIONSTORE", "SINTERSTORE", "SDIFFSTORE", "SINTERCARD",
                   "ZUNION", "ZINTER", "ZDIFF", "ZUNIONSTORE", "ZINTERSTORE", "ZDIFFSTORE", "ZINTERCARD",
                   "ZRANGESTORE", "BITOP"},
       .rounds = 2,
       .transacts = true});
}

TEST_CASE("differential: transactions in one slot, on keys of every form") {
  const std::string rule =
      GENERATE("strategy: auto, split_at: 2, split_size: 200", "strategy: chunked_string, part_size: 64",
               "strategy: packed_strings, expected_keys: 1000");
  INFO(rule);
  play_against_keyfan({.rule = rule,
                       .leading = {&strings, &hashes, &sets, &sorted_sets, &list_moves, &bitmaps},
                       .others = {&keyspace, &renames},
                       .keys = {"d:{t}1", "d:{t}2", "{t}plain", "hot:{t}"},
                       .other_rules = ", {name: c, match: 'hot:*', strategy: replicated, copies: 2}",
                       .rounds = 6,
                       .transacts = true});
}

TEST_CASE("differential: auto") {
  play_against_keyfan({.rule = "strategy: auto, split_at: 3, split_size: 150", .leading = every_family});
}

TEST_CASE("differential: segmented_list") {
  Command many{"RPUSH"};
  for (int i = 0; i < 40; ++i) many.push_back("e" + std::to_string(i * i % 13));
  play_against_keyfan({.rule = "strategy: segmented_list, split_at: 4, segment: 3",
                       .leading = {&lists, &lists, &list_moves},
                       .others = {&lists, &lists, &keyspace, &keyspace, &strings},
                       .make_big = many,
                       .keys = {"d:{t}1", "d:{t}\r\n\0\xff"s, "{t}plain"}});
}

TEST_CASE("differential: bucketed_set") {
  play_against_keyfan({.rule = "strategy: bucketed_set, split_at: 4, buckets: 7",
                       .leading = {&sets},
                       .others = {&keyspace, &keyspace, &set_moves, &set_moves, &strings},
                       .make_big = {"SADD", "m0", "m1", "m2", "m3", "m4", "1"}});
}

TEST_CASE("differential: bucketed_zset") {
  play_against_keyfan(
      {.rule = "strategy: bucketed_zset, split_at: 4, buckets: 3",
       .leading = {&sorted_sets},
       .others = {&keyspace, &keyspace, &sorted_pops, &sorted_pops, &sets},
       .make_big = {"ZADD", "1", "m0", "1", "m1", "1", "m2", "-2", "m3", "0.1", "m4", "inf", "m5"},
       .keys = {"d:1", "d:{tag}", "d:\r\n\0\xff {tag}"s, "plain{tag}"}});
}

TEST_CASE("differential: top") {
  const Family leaders = {{
      {6, "ZRANGE|ZREVRANGE $key 0..2 0..4 [ WITHSCORES ]"},
      {2, "ZRANGE $key -5..-1 -3..-1 [ REV ] [ WITHSCORES ]"},
      {2, "ZRANGEBYSCORE $key -inf|(-3..3|-3..3 inf|(-3..3|-3..3 LIMIT 0..2 0..3 [ WITHSCORES ]"},
      {2, "ZRANGE $key inf|(-3..3|-3..3 -inf|(-3..3|-3..3 BYSCORE REV LIMIT 0..2 0..3"},
      {4, "ZADD $key [ NX|XX|GT|LT|INCR ] { -4..4|0.1|inf m0..90 }"},
      {4, "ZINCRBY $key -9..9|0.1 m0..90"},
      {2, "ZREM $key { m0..90 }"},
  }};
  Command many{"ZADD"};
  for (int i = 0; i < 80; ++i) append(many, command(i % 9 - 4, "m" + std::to_string(i)));
  const bool splits = GENERATE(false, true);
  play_against_keyfan({.rule = "top: {size: 4, refresh: 1h}"s +
                               (splits ? ", strategy: bucketed_zset, split_at: 4, buckets: 3" : ""),
                       .leading = {&leaders},
                       .others = {&leaders, &leaders, &sorted_sets, &keyspace},
                       .make_big = splits ? many : Command{},
                       .keys = {"d:1", "d:2"}});
}

TEST_CASE("differential: bucketed_zset by lex") {
  play_against_keyfan({.rule = "strategy: bucketed_zset, split_at: 0, buckets: 3",
                       .leading = {&lexical},
                       .others = {&lexical},
                       .make_big = {"ZADD", "0", "m0", "0", "m1", "0", "m2", "0", "\xff", "0", "m\0"s},
                       .keys = {"d:1", "d:2", "plain"}});
}

TEST_CASE("differential: chunked_string") {
  play_against_keyfan({.rule = "strategy: chunked_string, part_size: 64",
                       .leading = {&strings, &strings, &bitmaps},
                       .make_big = {"SET", std::string(170, 'v')}});
}

TEST_CASE("differential: sharded_bitmap") {
  play_against_keyfan({.rule = "strategy: sharded_bitmap, part_size: 64",
                       .leading = {&bitmaps, &bitmaps, &strings},
                       .make_big = {"SETBIT", "1500", "1"}});
}

TEST_CASE("differential: packed_strings") {
  play_against_keyfan(
      {.rule = "strategy: packed_strings, expected_keys: 1000",
       .leading = {&strings, &keyspace, &strings, &bitmaps, &strings, &hashes, &lists},
       .others = {&keyspace, &strings},
       .keys = {"d:1", "d:{tag}", "d:{tag}2", "d:\r\n\0\xff }{"s, "d:" + std::string(65, 'n'), "{tag}"}});
}

TEST_CASE("differential: packed_strings in one slot") {
  const Family together = {{
      {2, "MSETNX { $key $value }"},
      {2, "RENAME|RENAMENX|COPY $key $key"},
      {1, "COPY $key $key REPLACE"},
      {1, "LCS $key $key LEN"},
      {3, "SET $key $value"},
  }};
  play_against_keyfan({.rule = "strategy: packed_strings, expected_keys: 1000",
                       .leading = {&together, &together, &sets, &lists},
                       .others = {&keyspace, &together, &list_moves},
                       .keys = {"d:{t}1", "d:{t}\0"s, "d:{t}" + std::string(65, 'n'), "{t}plain"}});
}

TEST_CASE("differential: packed_strings among other rules") {
  play_against_keyfan({.rule = "strategy: packed_strings, expected_keys: 1000",
                       .leading = {&sets, &sorted_sets, &bitmaps, &keyspace},
                       .others = {&keyspace, &strings},
                       .keys = {"d:", "d:{t}", "set:{t}", "text:{t}", "hot:1"},
                       .other_rules =
                           ", {name: a, match: 'set:*', strategy: bucketed_set, split_at: 0, buckets: 3}"
                           ", {name: b, match: 'text:*', strategy: chunked_string, part_size: 64}"
                           ", {name: c, match: 'hot:*', strategy: replicated, copies: 2}"});
}

TEST_CASE("differential: renames with no rule") {
  play_against_keyfan(
      {.leading = {&keyspace}, .others = {&renames}, .keys = {"a", "b{t}", "c{t}", "\r\n\0 "s}});
}

TEST_CASE("differential: renames between rules") {
  struct Kind {
    std::string rule;
    const Family* family;
    Command make_big;
  };
  const std::vector<Kind> kinds{
      {"bucketed_hash, split_at: 4, buckets: 3", &hashes, six_fields},
      {"bucketed_set, split_at: 4, buckets: 3", &sets, {"SADD", "m0", "m1", "m2", "m3", "m4", "1"}},
      {"bucketed_zset, split_at: 2, buckets: 3", &sorted_sets, {"ZADD", "1", "m0", "0.1", "m1", "inf", "m2"}},
      {"segmented_list, split_at: 4, segment: 2",
       &keyspace,
       {"RPUSH", "a", "b", "c", "d", "e", "f", "g", "h"}},
      {"chunked_string, part_size: 64", &strings, {"SET", std::string(170, 'v')}},
  };
  const Kind& kind = kinds[GENERATE(0, 1, 2, 3, 4)];
  INFO(kind.rule);
  play_against_keyfan({.rule = "strategy: " + kind.rule,
                       .leading = {kind.family},
                       .others = {&renames, &renames, &renames, &keyspace},
                       .make_big = kind.make_big,
                       .keys = {"d:1", "d:{t}1", "d:{t}\0"s, "plain", "text:{t}", "small:1", "hot:1"},
                       // A read of such a TTL is sent twice, and so may be overtaken.
                       .refused = {"9223372036854775000"},
                       .other_rules =
                           ", {name: a, match: 'text:*', strategy: sharded_bitmap, part_size: 128}"
                           ", {name: b, match: 'small:*', strategy: packed_strings, expected_keys: 9}"
                           ", {name: c, match: 'hot:*', strategy: replicated, copies: 2}",
                       .rounds = 4});
}

TEST_CASE("differential: renames of grouped strings") {
  const Family writes = {{{3, "SET|APPEND $key $value"}, {1, "DEL|GET|EXISTS $key"}}};
  play_against_keyfan({.rule = "strategy: grouped_strings",
                       .leading = {&writes, &renames},
                       .others = {&writes},
                       .keys = {"d:a-1", "d:a-2", "d:b-", "plain", "text:1"},
                       .migrate_first = GENERATE(false, true),
                       .other_rules = ", {name: a, match: 'text:*', strategy: chunked_string, part_size: 64}",
                       .rounds = 4});
}

TEST_CASE("differential: grouped_strings") {
  const std::string variant = GENERATE("unmigrated", "migrated", "cached");
  play_against_keyfan(
      {.rule = "strategy: grouped_strings"s + (variant == "cached" ? ", cache: {ttl: 1h}" : ""),
       .leading = {&strings, &keyspace, &bitmaps},
       .others = {&keyspace, &strings},
       .keys = {"d:a-1", "d:a-", "d:b-c-d", "d:\r\n\0}{-\xff "s, "d:whole"},
       .refused = {"EX",       "PX",        "EXAT",  "PXAT",  "SETEX", "PSETEX", "EXPIRE", "PEXPIRE",
                   "EXPIREAT", "PEXPIREAT", "HSET",  "RPUSH", "SADD",  "ZADD",   "XADD",   "HLEN",
                   "LLEN",     "SCARD",     "ZCARD", "XLEN",  "LPOP",  "XRANGE", "XDEL",   "XTRIM"},
       .migrate_first = variant != "unmigrated"});
}

TEST_CASE("differential: cache") {
  play_against_keyfan({.rule = "cache: {ttl: 1h}", .leading = every_family});
}

TEST_CASE("differential: cache with bucketed_hash") {
  play_against_keyfan({.rule = "strategy: bucketed_hash, split_at: 4, buckets: 7, cache: {ttl: 1h}",
                       .leading = {&hashes},
                       .others = {&keyspace, &keyspace, &strings},
                       .make_big = six_fields});
}

TEST_CASE("differential: cache with packed_strings") {
  play_against_keyfan({.rule = "strategy: packed_strings, expected_keys: 1000, cache: {ttl: 1h}",
                       .leading = {&strings, &keyspace, &bitmaps},
                       .others = {&keyspace, &strings}});
}

TEST_CASE("differential: cache with replicated") {
  play_against_keyfan({.rule = "strategy: replicated, cache: {ttl: 1h}", .leading = every_family});
}

TEST_CASE("differential: replicated") {
  play_against_keyfan({.rule = "strategy: replicated", .leading = every_family});
}

}  // namespace
}  // namespace keyfan::test::differential
