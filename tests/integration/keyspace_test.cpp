#include <catch2/catch.hpp>
#include <set>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using Names = std::set<std::string>;

constexpr std::string_view rules = R"(
cluster:
  timeout: 20s
rules:
  - {name: hashes, match: 'h:*', strategy: bucketed_hash, split_at: 0, buckets: 16, scripts: refuse}
  - {name: hot, match: 'hot:*', strategy: replicated, copies: 6, max_stale: 100s}
)";

Names as_set(const std::vector<std::string>& names) { return {names.begin(), names.end()}; }

std::string descriptor_of(Cluster& cluster, const std::string& key) {
  const Reply entries = cluster.direct("XRANGE", key, "-", "+");
  return entries.is_error() || entries.size() == 0 ? "" : entries[0][1][1].text;
}

void make_split(Cluster& cluster, Client& client, const std::string& key) {
  Command fields;
  for (int i = 0; i < 100; ++i) append(fields, command(i, std::string(1000, 'v')));
  wait_until("the hash is split", [&] {
    client("HSET", key, fields);
    const std::string text = descriptor_of(cluster, key);
    return text.starts_with("1 stable ") && text.find("0-15") != std::string::npos;
  });
}

void make_copies(Cluster& cluster, Client& client, const std::string& key) {
  wait_until("there are copies", [&] {
    client("GET", key);
    return cluster.keys("keyfan:*:copy:" + key).size() == 6;
  });
}

TEST_CASE("scripts: they reach every node, in order, and stay flushed") {
  Cluster cluster;
  const Keyfan proxy(cluster, rules);
  const Keyfan other(cluster, rules);
  Client client = proxy.client(GENERATE(2, 3));
  const std::string push = "return redis.call('RPUSH', KEYS[1], ARGV[1])";
  const std::string sha = client("SCRIPT", "LOAD", push).text;
  const auto pushes_in_order = [&](const Command& head) {
    std::vector<Command> commands;
    for (int i = 0; i < 300; ++i) {
      const std::string key = "list" + std::to_string(i % 10);
      commands.push_back(i % 7 == 6 ? command("RPUSH", key, i) : command(head, 1, key, i));
    }
    const auto replies = client.pipeline(commands);
    for (int i = 0; i < 300; ++i) REQUIRE(replies[i] == i / 10 + 1);
    for (int i = 0; i < 10; ++i) client("DEL", "list" + std::to_string(i));
  };
  pushes_in_order({"EVALSHA", sha});
  cluster.node(1).must("SCRIPT", "FLUSH");
  CHECK(client("SCRIPT", "EXISTS", sha, "none") == array(1, 0));
  pushes_in_order({"EVALSHA", sha});

  CHECK(other.client()("SCRIPT", "FLUSH") == "OK");
  CHECK(client("EVALSHA", sha, 1, "a", 1).is_error("NOSCRIPT"));
  CHECK(client("SCRIPT", "EXISTS", sha) == array(0));
  CHECK(proxy.client()("EVAL", push, 1, "a", 1) == 1);
  pushes_in_order({"EVALSHA", sha});

  const std::string library =
      "#!lua name=lib\nredis.register_function('push', function(KEYS, ARGV) " + push + " end)";
  CHECK(client("FUNCTION", "LOAD", library) == "lib");
  pushes_in_order({"FCALL", "push"});
  cluster.node(0).must("FUNCTION", "FLUSH");
  CHECK(client("FUNCTION", "LIST").size() == 1);
  CHECK(client("FUNCTION", "LOAD", library).contains("already exists"));
  CHECK(client("FUNCTION", "STATS").size() == 4);
  pushes_in_order({"FCALL", "push"});
  // ASK leads to a node that has neither the script nor the library.
  SlotMove move = cluster.begin_move(cluster.slot_of("list0"), cluster.other_than(cluster.owner("list0")));
  move.target.must("FUNCTION", "FLUSH");
  move.target.must("SCRIPT", "FLUSH");
  pushes_in_order({"FCALL", "push"});
  pushes_in_order({"EVALSHA", sha});
  move.finish();
  const std::string dump = client("FUNCTION", "DUMP").text;
  CHECK(client("FUNCTION", "DELETE", "lib") == "OK");
  CHECK(client("FCALL", "push", 1, "a", 1) == error("ERR Function not found"));
  CHECK(client("FUNCTION", "RESTORE", dump) == "OK");
  CHECK(cluster.node(2)("FUNCTION", "LIST").size() == 1);

  CHECK(client("EVAL", "return ARGV[1]", 0, "x") == "x");
  CHECK(client("EVAL", "return 1", 2, "a").contains("greater than number of args"));
  CHECK(client("EVAL", "return 1", 2, "a", "b").is_error("CROSSSLOT"));
  for (int i = 0; i < 2; ++i) CHECK(client("EVAL", "return 1", 1, "h:a").contains("hashes"));
  const std::string log = proxy.log();
  CHECK(log.find("refused EVAL on key \"h:a\"") != std::string::npos);
  CHECK(log.find("refused EVAL on key \"h:a") == log.rfind("refused EVAL on key \"h:a"));
}

TEST_CASE("scripts: one that has run is never sent again, and leaves no old copy") {
  Cluster cluster({.options = {"--busy-reply-threshold", "50"}});
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  const std::string body = "redis.call('INCR', KEYS[1]) return {err=ARGV[1]}";
  const std::string sha = client("SCRIPT", "LOAD", body).text;
  client("FUNCTION", "LOAD",
         "#!lua name=lib\nredis.register_function('f', function(KEYS, ARGV) " + body + " end)");
  for (const std::string key : {"runs", "hot:runs"}) {
    const Command errors{"MOVED " + std::to_string(cluster.slot_of(key)) + " " +
                             cluster.other_than(cluster.owner(key)).address(),
                         "TRYAGAIN Multiple keys request during rehashing of slot",
                         "NOSCRIPT No matching script. Please use EVAL.", "ERR Function not found",
                         "OOM command not allowed"};
    int runs = 0;
    client("SET", key, runs);
    for (const Command& head : {Command{"EVAL", body}, Command{"EVALSHA", sha}, Command{"FCALL", "f"}}) {
      if (key != "runs") make_copies(cluster, client, key);
      for (const std::string& text : errors) {
        CHECK(client(head, 1, key, text) == error(text));
        CHECK(cluster.keys("keyfan:*:copy:*").empty());
        CHECK(cluster.direct("GET", key) == std::to_string(++runs));
      }
    }
  }

  CHECK(client("SCRIPT", "KILL").is_error("NOTBUSY"));
  Client spinner = proxy.client();
  spinner.send("EVAL", "while true do end", 1, "a");
  wait_until("it is killed", [&] { return client("SCRIPT", "KILL") == "OK"; });
  CHECK(spinner.read().contains("killed"));

  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  CHECK(client("EVAL", "return redis.call('DEL', KEYS[1])", 1, "runs") == 1);
}

TEST_CASE("keyspace: with no rule, the nodes' keys add up") {
  Cluster cluster;
  const Keyfan proxy(cluster);
  Client client = proxy.client(3);
  CHECK(client("RANDOMKEY") == nil);
  client("MSET", "a", 1, "b", 2, "c", 3);
  const std::int64_t scans = cluster.calls("scan");
  CHECK(client("DBSIZE") == 3);
  CHECK(cluster.calls("scan") == scans);
  CHECK(client("SCAN", 0, "MATCH", "[ab]", "TYPE", "STRING") == array("0", array("b", "a")));
  Redis alone;
  for (const Command& words : std::vector<Command>{{"SCAN", "x"},
                                                   {"SCAN", "0", "COUNT", "0"},
                                                   {"SCAN", "0", "COUNT", "x"},
                                                   {"SCAN", "0", "MATCH"},
                                                   {"FLUSHDB", "x"}}) {
    CHECK(client(words) == alone(words));
  }
  CHECK(client("SCAN", " 1").is_error("ERR invalid cursor"));
  CHECK(client("FLUSHDB", "ASYNC") == "OK");
  CHECK(cluster.keys().empty());
}

TEST_CASE("keyspace: only logical keys show, on any proxy and while slots move") {
  Cluster cluster;
  const Keyfan proxy(cluster, rules);
  const Keyfan other(cluster, rules);
  Client client = proxy.client();
  for (const char* key : {"h:a", "h:dying", "h:expired"}) make_split(cluster, client, key);
  std::string dying = descriptor_of(cluster, "h:dying");
  cluster.direct("XADD", "h:dying", "MAXLEN", 1, "*", "keyfan:descriptor", dying.replace(2, 6, "dying"));
  CHECK(client("PEXPIRE", "h:expired", 1) == 1);
  wait_until("only one key shows", [&] { return client("KEYS", "*") == array("h:a"); });
  CHECK(client("RANDOMKEY") == "h:a");

  CHECK(client("MEMORY", "USAGE", "h:a", "SAMPLES", 0).integer() == Approx(115'000).margin(15'000));
  CHECK(client("MEMORY", "USAGE", "h:a", "SAMPLES", -1) == error("ERR syntax error"));
  CHECK(client("MEMORY", "USAGE", "h:none") == nil);
  CHECK(client("OBJECT", "ENCODING", "h:a") == "hashtable");
  CHECK(client("OBJECT", "REFCOUNT", "h:a") == 1);
  CHECK(client("OBJECT", "IDLETIME", "h:a").integer() >= 0);
  CHECK(client("OBJECT", "FREQ", "h:a").contains("LFU"));

  Names names{"h:a", "h:stream", "hot:a"};
  client("XADD", "h:stream", "*", "f", "v");
  CHECK(client("OBJECT", "ENCODING", "h:stream") == "stream");
  client("SET", "hot:a", 1);
  make_copies(cluster, client, "hot:a");
  for (int i = 0; i < 200; ++i) client("SET", *names.insert("k" + std::to_string(i)).first, i);
  CHECK(client("DBSIZE") == 203);
  CHECK(as_set(client("KEYS", "*").strings()) == names);
  CHECK(client("KEYS", "keyfan:*") == array());
  CHECK(as_set(client.scan({"SCAN"}, {"TYPE", "hash"})) == Names{"h:a"});
  CHECK(as_set(client.scan({"SCAN"}, {"TYPE", "stream"})) == Names{"h:stream"});
  CHECK(client("SORT", "a", "GET", "keyfan:{a}*").contains("keyfan's own"));

  Names seen;
  std::string cursor = "0";
  for (int step = 0; step == 0 || cursor != "0"; ++step) {
    // To the node that has been visited, from the one that has not.
    if (step == 15) cluster.move_slot(cluster.slot_of(cluster.key_on(cluster.node(2), "k")), cluster.node(0));
    const Reply page = (step % 2 == 0 ? proxy : other).client()("SCAN", cursor);
    cursor = page[0].text;
    REQUIRE(std::stoull(cursor) < 1ULL << 53);
    seen.merge(as_set(page[1].strings()));
  }
  CHECK(seen == names);
}

TEST_CASE("keyspace: an expiry that a double cannot hold is exact, also in a pipeline") {
  Cluster cluster;
  const Keyfan proxy(cluster, std::string{rules} + R"(
  - {name: attrs, match: 'user.*-*', strategy: grouped_strings}
  - {name: packs, match: 'p:*', strategy: packed_strings, expected_keys: 1000}
)");
  Client client = proxy.client();
  make_split(cluster, client, "h:split");
  for (const std::int64_t far : {(std::int64_t{1} << 54) + 1, std::int64_t{9'223'372'036'854'775'001}}) {
    for (const std::string key : {"h:plain", "h:split", "hot:a", "p:a", "user.a"}) {
      CAPTURE(far, key);
      client("HSET", key, "f", "v");
      const std::string read = key == "user.a" ? "user.a-f" : key;
      const auto replies =
          client.pipeline({command("PEXPIREAT", key, far), command("PEXPIRETIME", read),
                           command("PTTL", read), command("EXPIRETIME", read), command("TTL", read),
                           command("PERSIST", key), command("PTTL", read)});
      CHECK(replies[1] == far);
      CHECK(replies[2].integer() > far / 2);
      CHECK(replies[3] == (far + 500) / 1000);
      CHECK(replies[4].integer() > far / 2000);
      CHECK(replies[5] == 1);
      CHECK(replies[6] == -1);
    }
  }
}

TEST_CASE("keyspace: a flush outlasts leases, and keeps later writes and the record") {
  Cluster cluster;
  Keyfan proxy(cluster, rules);
  Keyfan other(cluster, rules);
  Client flusher = proxy.client();
  Client writer = other.client();
  const std::string hot = cluster.key_on(cluster.node(2), "hot:");
  make_split(cluster, writer, "h:a");
  writer("SET", hot, "old");
  make_copies(cluster, writer, hot);
  const std::string copy = cluster.node(1).keys("keyfan:*:copy:*").at(0);
  const std::string part = cluster.node(1).keys("keyfan:1:*:[0-9]").at(0);

  INFO("the copy's node is flushed first, and a refill and a stale lease write to it");
  cluster.node(2).must("CLIENT", "PAUSE", 600'000, "WRITE");
  flusher.send("FLUSHALL");
  wait_until("one node is flushed", [&] { return cluster.node(1)("EXISTS", copy) == 0; });
  cluster.node(1).must("SET", copy, "old");
  cluster.node(1).must("UNLINK", part);
  cluster.node(1).must("HSET", part, "f", "old");
  const auto thawed = std::chrono::steady_clock::now();
  cluster.node(2).must("CLIENT", "UNPAUSE");
  wait_until("all are flushed",
             [&] { return cluster.direct("EXISTS", hot) == 0 && cluster.direct("EXISTS", "h:a") == 0; });
  writer("SET", "later", 1);
  make_split(cluster, writer, "h:later");
  CHECK(flusher.read() == "OK");
  CHECK(std::chrono::steady_clock::now() - thawed >= 1s);
  CHECK(cluster.node(1)("EXISTS", copy) == 0);
  CHECK(cluster.node(1)("EXISTS", part) == 0);
  CHECK(writer("GET", hot) == nil);
  CHECK(writer("HSET", "h:a", 0, "new") == 1);
  CHECK(flusher("HGETALL", "h:a") == array("0", "new"));
  CHECK(flusher("HLEN", "h:later") == 100);
  CHECK(flusher("GET", "later") == "1");

  other.stop();
  const Reply record = cluster.direct("GET", "keyfan:record");
  const std::string neighbour = cluster.key_on(cluster.owner("keyfan:record"));
  flusher("SET", neighbour, 1);
  flusher.send("FLUSHALL");
  wait_until("the record's node is flushed", [&] { return cluster.direct("EXISTS", neighbour) == 0; });
  proxy.kill();
  CHECK(cluster.direct("GET", "keyfan:record") == record);
}

}  // namespace
}  // namespace keyfan::test
