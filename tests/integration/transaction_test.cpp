// Transactions and blocking commands, through the real proxy.

#include <catch2/catch.hpp>

#include "support/keyfan.hpp"

using namespace keyfan::test;

namespace {

const std::string rules =
    "rules:\n"
    "  - {name: carts, match: 'cart:*', strategy: bucketed_hash, split_at: 0}\n"
    "  - {name: hot, match: 'hot*', strategy: replicated}\n";
const std::string patient = "threads: 1\ncluster:\n  timeout: 60s\n";

/// A session, as commands between semicolons.
std::vector<Command> script(std::string_view text) {
  std::vector<Command> commands(1, Command(1));
  for (const char c : text) {
    if (c == ';') {
      commands.emplace_back(1);
    } else if (c != ' ') {
      commands.back().back() += c;
    } else if (!commands.back().back().empty()) {
      commands.back().emplace_back();
    }
  }
  return commands;
}

Reply last_of(Client& client, std::string_view text) { return client.pipeline(script(text)).back(); }

void compare(const Keyfan& proxy, Redis& redis, const std::vector<std::string_view>& sessions) {
  for (const int protocol : {2, 3}) {
    Client ours = proxy.client(protocol);
    Client theirs = redis.client(protocol);
    for (const std::string_view session : sessions) {
      CAPTURE(protocol, session);
      CHECK(ours.pipeline(script(session)) == theirs.pipeline(script(session)));
    }
  }
}

void wait_for_blocked(Redis& node, std::int64_t count) {
  wait_until("the node has that many blocked clients", [&] { return node.stat("blocked_clients") == count; });
}

void split_hash(Cluster& cluster, Client& client, const std::string& key) {
  wait_until("the hash is split", [&] {
    client("HSET", key, "f", 1);
    return cluster.direct("TYPE", key) == "stream";
  });
}

}  // namespace

TEST_CASE("transactions: replies, refusals and WATCH") {
  Cluster cluster;
  Redis redis;
  Keyfan strict(cluster, patient + rules);
  Keyfan relaxed(cluster, patient + rules + "transactions: relaxed\n");
  compare(strict, redis,
          {"EXEC; DISCARD; MULTI; EXEC; MULTI; MULTI; WATCH a; SET {t}a 1; UNWATCH; EXEC",
           "MULTI; INCR {t}n; PING; LPUSH {t}n x; ECHO e; SELECT 0; HGETALL {t}h; MGET {t}a {t}n; EXEC",
           "MULTI; INCR {t}n; GET; INCR {t}n; EXEC; MULTI; NO x; EXEC; MULTI; INCR {t}n; DISCARD; GET {t}n",
           "MULTI; BLPOP {t}q 0; BLMOVE {t}q {t}r LEFT LEFT 0; XREAD BLOCK 0 STREAMS {t}s $; EXEC",
           "MULTI; EVAL return(redis.call('INCR',KEYS[1])) 1 {t}n; EVAL return(7) 0; EXEC",
           "WATCH {t}a; SET {t}a 2; MULTI; INCR {t}n; EXEC; WATCH {t}a; WATCH {t}b; MULTI; INCR {t}n; EXEC",
           "WATCH {t}a; UNWATCH; SET {t}a 3; MULTI; INCR {t}n; EXEC; WATCH {t}a; DEL {t}a; MULTI; PING; EXEC",
           "MULTI; PUBLISH news a; SET {t}a 5; CLIENT SETNAME me; CLIENT GETNAME; EXEC",
           "EXEC x; MULTI; INCR {t}n; EXEC x; GET {t}n; EXEC",
           "WATCH {t}a; MULTI; DISCARD; SET {t}a 4; MULTI; GET {t}a; EXEC",
           "WATCH {t}a; DEL {t}a; MULTI; INCR {t}n; RESET; EXEC; MULTI; INCR {t}n; EXEC"});
  compare(relaxed, redis,
          {"MULTI; INCR a; HSET cart:1 f 1; PING; MGET a b; BLPOP b 0; BLPOP cart:q 0; HLEN cart:1; EXEC",
           "MULTI; RPUSH cart:q x; BRPOP cart:q 0; BLPOP cart:1 0; BLPOP cart:q x; EVAL return(7) 1 a; EXEC",
           "WATCH cart:a cart:b; INCR cart:b; MULTI; INCR cart:a; EXEC; WATCH cart:a cart:b; MULTI; INCR "
           "cart:a; INCR cart:c; EXEC"});

  Client client = strict.client();
  Client other = strict.client();
  for (const char* refused : {"MULTI; SET x 1; SET y 1; EXEC", "MULTI; SET x 1; HSET cart:2 f 1; EXEC"}) {
    const auto replies = client.pipeline(script(refused));
    CHECK(replies[2].contains("relaxed"));
    CHECK(replies[3].is_error("EXECABORT"));
  }
  CHECK(last_of(client, "MULTI; SET x 1; GET keyfan:{x}; EXEC").is_error("EXECABORT"));
  CHECK(client("EXISTS", "x", "y", "cart:2") == 0);
  const Reply figures = last_of(client, "MULTI; TIME; INFO; EXEC");
  CHECK(figures[0].size() == 2);
  CHECK(figures[1].contains("redis_version"));
  Client lenient = relaxed.client();
  CHECK(last_of(lenient, "WATCH a b; MULTI; INCR a; EXEC").contains("cannot honour its WATCH"));

  client("SET", "hot", 1);
  wait_until("there are copies",
             [&] { return other("GET", "hot") == "1" && !cluster.keys("keyfan:*hot*").empty(); });
  CHECK(last_of(client, "MULTI; INCR hot; EXEC") == array(2));
  for (int i = 0; i < 50; ++i) CHECK(other("GET", "hot") == "2");

  // A write that has reached the key but not yet its copies does not break a later WATCH.
  wait_until("there are copies again",
             [&] { return client("GET", "hot") == "2" && !cluster.keys("keyfan:*:copy:*").empty(); });
  cluster.direct("SET", "hot", 3);
  client("WATCH", "hot");
  for (int i = 0; i < 20; ++i) CHECK(client("GET", "hot") == "3");
  CHECK(client("MGET", "hot", "hot") == array("3", "3"));
  client("UNWATCH");

  const std::string_view commit = "MULTI; INCR {w}n; EXEC";
  client("WATCH", "{w}k");
  client("UNWATCH");
  other("SET", "{w}k", 1);
  CHECK(last_of(client, commit) == array(1));

  // The watched key is absent, so the migration does not touch it, and its write goes to the new node.
  client("WATCH", "{w}absent");
  SlotMove move = cluster.begin_move(cluster.slot_of("w"), cluster.other_than(cluster.owner("w")));
  other("SET", "{w}absent", 1);
  CHECK(last_of(client, commit) == nil);
  move.finish();
  cluster.wait_until_settled();

  client("WATCH", "{w}k");
  cluster.owner("w").must("CLIENT", "KILL", "TYPE", "normal");
  const Reply lost = last_of(client, commit);
  CHECK((lost.is_nil() || lost.is_error()));
  CHECK(cluster.direct("GET", "{w}n") == "1");
}

TEST_CASE("blocking: replies, redirects and clients that leave") {
  Cluster cluster;
  Redis redis;
  Keyfan proxy(cluster, patient + rules);
  Client client = proxy.client();
  split_hash(cluster, client, "cart:big");
  redis("HSET", "cart:big", "f", 1);
  compare(proxy, redis,
          {"RPUSH {b}q 1 2 3; BLPOP {b}no {b}q 0; BLMOVE {b}q {b}r LEFT LEFT 1; BLMPOP 1 1 {b}q LEFT",
           "BLPOP {b}q .01",
           "BLPOP q x; BLPOP q -1; BLMPOP 0 0 q LEFT; XREAD BLOCK x STREAMS s 0; XREAD BLOCK 1 STREAMS s t 0",
           "XADD s 1 f v; XREAD STREAMS s 0; XREAD BLOCK 0 STREAMS s 0; XREAD BLOCK 5 STREAMS s $; DEL s",
           "RPUSH cart:{q} 1 2 3; BRPOP cart:{q}0 cart:{q} 0; BRPOPLPUSH cart:{q} {q}r 0",
           "BLMPOP 0 1 cart:{q} LEFT",
           "ZADD cart:z 1 a 2 b; BZPOPMAX cart:z 0; BZMPOP 0 1 cart:z MIN; BZPOPMIN cart:z .01",
           "BLMOVE cart:{q} {q}r LEFT LEFT .01; XREAD BLOCK 5 STREAMS cart:s $",
           "BLPOP cart:big 0; BZMPOP 0 1 cart:big MIN; XREAD BLOCK 0 STREAMS cart:big 0"});

  CHECK(client("XREAD", std::string("BLOCK\0", 6), 1, "STREAMS", "s", "$").contains("NUL"));
  CHECK(client("SORT", "{b}r", std::string("STORE\0", 6), "keyfan:{b}").contains("NUL"));

  Client waiter = proxy.client();
  Redis& owner = cluster.owner("jobs");
  for (const bool half : {false, true}) {
    Client quitter = proxy.client();
    quitter.send("BLPOP", "jobs", 0);
    wait_for_blocked(owner, 1);
    for (int i = 0; i < 32; ++i) quitter.send("SET", "backlog", std::string(1 << 18, 'x'));
    half ? quitter.finish_sending() : quitter.close();
    wait_for_blocked(owner, 0);
    if (half) CHECK(quitter.read_until_closed().empty());
  }
  CHECK(client("EXISTS", "backlog") == 0);

  for (const std::string_view way : {"TIMEOUT", "ERROR", "KILL"}) {
    Client blocked = proxy.client();
    const std::int64_t id = blocked("CLIENT", "ID").integer();
    blocked.send("BLPOP", "jobs", 0);
    wait_until("INFO counts it", [&] { return client("INFO", "clients").contains("blocked_clients:1"); });
    if (way == "KILL") {
      CHECK(client("CLIENT", "KILL", "ID", id) == 1);
    } else {
      CHECK(client("CLIENT", "UNBLOCK", id, way) == 1);
      const Reply reply = blocked.read();
      CHECK((way == "ERROR" ? reply.is_error("UNBLOCKED") : reply.is_nil()));
    }
    wait_for_blocked(owner, 0);
  }

  for (const char* key : {"hot:q", "cart:late"}) {
    waiter.send("BLPOP", key, 0);
    wait_for_blocked(cluster.owner(key), 1);
    client("RPUSH", key, "a", "b");
    CHECK(waiter.read() == array(key, "a"));
    CHECK(client("LRANGE", key, 0, -1) == array("b"));
  }

  // The entry reaches the new node before the waiting command does.
  Redis& source = cluster.owner("events");
  waiter.send("XREAD", "BLOCK", 0, "STREAMS", "events", "$");
  wait_for_blocked(source, 1);
  SlotMove move = cluster.begin_move(cluster.slot_of("events"), cluster.other_than(source));
  client("XADD", "events", "5-5", "f", "v");
  move.finish();
  CHECK(waiter.read()[0][1] == array(array("5-5", array("f", "v"))));

  waiter.send("BLPOP", "jobs", 0);
  wait_for_blocked(owner, 1);
  proxy.stop();
  CHECK(waiter.read().is_error("TRYAGAIN"));
  wait_for_blocked(owner, 0);
}

TEST_CASE("blocking: a wait outlasts the timeout and a planned failover, but not a frozen node") {
  Cluster cluster({.replicas_each = 1});
  Keyfan proxy(cluster, "cluster:\n  timeout: 1s\n");
  Client waiter = proxy.client();
  Redis& first = cluster.owner("jobs");
  Redis& second = cluster.replica_of(first);
  waiter.send("BLPOP", "jobs", 0);
  CHECK_FALSE(waiter.has_input(2500ms));
  second.must("CLUSTER", "FAILOVER");
  wait_for_blocked(second, 1);
  second.must("RPUSH", "jobs", "a");
  CHECK(waiter.read() == array("jobs", "a"));

  waiter.send("BLPOP", "jobs", 0);
  wait_for_blocked(second, 1);
  second.freeze();
  CHECK(waiter.read().is_error("ERR keyfan does not know"));
  second.thaw();
}
