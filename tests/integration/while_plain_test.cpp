// Scripts under `scripts: while_plain`.

#include <catch2/catch.hpp>
#include <mutex>
#include <set>

#include "support/crowd.hpp"

namespace keyfan::test {
namespace {

constexpr std::string_view rules = R"(
transactions: relaxed
cluster:
  timeout: 20s
rules:
  - {name: pages, match: 'p:*', strategy: chunked_string, scripts: refuse}
  - {name: small, match: 's:*', strategy: chunked_string, part_size: 64, scripts: while_plain}
  - {name: active, match: 'b:*', strategy: sharded_bitmap, part_size: 64, scripts: while_plain}
  - {name: carts, match: 'h:*', strategy: bucketed_hash, split_at: 5, buckets: 4, scripts: while_plain}
  - {name: tags, match: 't:*', strategy: bucketed_set, split_at: 5, buckets: 4, scripts: while_plain}
  - {name: boards, match: 'z:*', strategy: bucketed_zset, split_at: 5, buckets: 4, scripts: while_plain}
  - {name: feeds, match: 'l:*', strategy: segmented_list, split_at: 5, segment: 4, scripts: while_plain}
  - {name: seen, match: 'f:*', strategy: sharded_bloom, shards: 4, part_size: 4096, scripts: while_plain}
)";

/// As django-redis counts: only a key that exists.
const std::string counting =
    "if redis.call('EXISTS', KEYS[1]) == 1 then "
    "return redis.call('INCRBY', KEYS[1], ARGV[1]) else return false end";

struct Scripts {
  Cluster cluster;
  Keyfan proxy{cluster, rules};
  Client client = proxy.client();
};

TEST_CASE_METHOD(Scripts, "while_plain: every form runs under every strategy, until it makes the key big") {
  const std::string body = "return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))";
  const std::string sha = client("SCRIPT", "LOAD", body).text;
  REQUIRE(client("FUNCTION", "LOAD",
                 "#!lua name=l\nlocal function run(KEYS, ARGV) " + body +
                     " end redis.register_function('any', run) "
                     "redis.register_function{function_name='reads', callback=run, flags={'no-writes'}}") ==
          "l");
  const std::vector<Command> writers{{"EVAL", body}, {"EVALSHA", sha}, {"FCALL", "any"}};
  const std::vector<Command> readers{{"EVAL_RO", body}, {"EVALSHA_RO", sha}, {"FCALL_RO", "reads"}};

  struct Row {
    std::string rule;
    std::string key;
    Command add;  ///< Takes one more word, a number of three digits.
    std::string size;
    int growth;
  };
  for (const Row& row :
       {Row{"small", "s:k", {"APPEND"}, "STRLEN", 3}, Row{"active", "b:k", {"APPEND"}, "STRLEN", 3},
        Row{"tags", "t:k", {"SADD"}, "SCARD", 1}, Row{"boards", "z:k", {"ZADD", "1"}, "ZCARD", 1},
        Row{"feeds", "l:k", {"RPUSH"}, "LLEN", 1}, Row{"carts", "h:k", {"HSETNX"}, "HLEN", 1}}) {
    CAPTURE(row.rule);
    const Command value = row.rule == "carts" ? Command{"v"} : Command{};
    int added = 0;
    const auto add = [&](const Command& form) {
      const Reply reply = client(form, 1, row.key, row.add, 100 + added, value);
      added += reply.is_error() ? 0 : 1;
      return !reply.is_error();
    };
    for (const Command& form : writers) CHECK(add(form));
    for (const Command& form : readers) CHECK(client(form, 1, row.key, row.size) == 3 * row.growth);

    wait_until("the scripts have made it big", [&] { return !add(writers[added % 3]); });
    for (const auto* forms : {&writers, &readers}) {
      for (const Command& form : *forms) {
        const Reply reply = client(form, 1, row.key, "DEL");
        CHECK(reply.is_error("ERR keyfan refuses " + form[0] + " on "));
        CHECK(reply.contains(row.rule));
      }
    }
    CHECK(client(row.size, row.key) == added * row.growth);
    proxy.wait_for_log("\"" + row.key + "\": rule \"" + row.rule);
    CHECK(client("DEL", row.key) == 1);
    CHECK(add(writers[0]));
  }

  // A filter is split from its first item.
  CHECK(client("EVAL", body, 1, "f:k", "EXISTS") == 0);
  CHECK(client("BF.ADD", "f:k", "item") == 1);
  CHECK(client("EVAL", body, 1, "f:k", "DEL").contains("seen"));
}

TEST_CASE_METHOD(Scripts, "while_plain: several keys, a script's own errors, and a moving slot") {
  const std::string script = "return redis.call('HSET', KEYS[1], ARGV[1], 'v')";
  const std::string sha = client("SCRIPT", "LOAD", script).text;
  CHECK(client("EVAL", script, 2, "h:{a}", "{a}", "f") == 1);
  CHECK(client("EVAL", "return {err = 'MOVED 1 here'}", 1, "h:{a}").is_error("MOVED 1 here"));
  CHECK(client("EVALSHA", std::string(40, '0'), 1, "h:{a}").is_error("NOSCRIPT"));
  CHECK(client("EVAL", "return 1", 2, "h:{a}", "p:{a}").contains("pages"));
  proxy.wait_for_log("under rule \"pages\"");

  SlotMove move = cluster.begin_move(cluster.slot_of("a"), cluster.other_than(cluster.owner("a")));
  move.move_all_keys();
  CHECK(client("EVALSHA", sha, 1, "h:{a}", "asked") == 1);
  move.finish();

  REQUIRE(client("SET", "s:{a}", std::string(100, 'x')) == "OK");
  const Reply refusal = client("EVAL", "redis.call('SET', KEYS[1], 1)", 3, "{a}", "h:{a}", "s:{a}");
  CHECK(refusal.is_error(R"(ERR keyfan refuses EVAL on "s:{a}": rule "small")"));
  CHECK(client("EXISTS", "{a}") == 0);
  CHECK(client("HLEN", "h:{a}") == 2);
}

TEST_CASE_METHOD(Scripts,
                 "while_plain: a script keeps its place in a pipeline and in a relaxed transaction") {
  const Command count = command("EVAL", counting, 1, "s:n", 1);
  const auto replies = client.pipeline({count,
                                        command("SET", "s:n", 5),
                                        count,
                                        command("INCR", "s:n"),
                                        count,
                                        command("SET", "s:n", std::string(100, 'x')),
                                        count,
                                        command("SET", "s:n", 1),
                                        count,
                                        {"MULTI"},
                                        count,
                                        command("GET", "s:n"),
                                        {"EXEC"}});
  CHECK(replies[0] == nil);
  CHECK(replies[2] == 6);
  CHECK(replies[4] == 8);
  CHECK(replies[6].is_error("ERR keyfan refuses EVAL"));
  CHECK(replies[8] == 2);
  CHECK(replies.back() == array(3, "3"));
}

TEST_CASE_METHOD(Scripts, "while_plain: none of 2,000 concurrent increments is lost or fails") {
  const Keyfan other{cluster, rules};
  const std::string sha = client("SCRIPT", "LOAD", counting).text;
  REQUIRE(client("SET", "s:n", 0) == "OK");
  // A node reads the longest of these in several turns, between which others write the key.
  const std::vector<Command> forms{command("EVAL", counting, 1, "s:n", 1),
                                   command("EVALSHA", sha, 1, "s:n", 1), command("INCR", "s:n"),
                                   command("EVAL", counting, 1, "s:n", 1, std::string(40'000, ' '))};
  std::mutex mutex;
  std::set<std::int64_t> counts;
  on_clients(20, proxy, other, [&](Client& own, int number) {
    const std::vector<Command> batch(10, forms[number == 0 ? 3 : number % 3]);
    for (int round = 0; round < 10; ++round) {
      const auto replies = own.pipeline(batch);
      const std::scoped_lock lock{mutex};
      for (const Reply& reply : replies) counts.insert(reply.integer());
    }
  });
  CHECK(counts.size() == 2000);
  CHECK(client("GET", "s:n") == "2000");
}

}  // namespace
}  // namespace keyfan::test
