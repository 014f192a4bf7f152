// Numbered databases, beside a standalone Redis.

#include <atomic>
#include <catch2/catch.hpp>
#include <set>

#include "integration/differential/families.hpp"
#include "resp/words.hpp"
#include "support/crowd.hpp"
#include "support/databases.hpp"
#include "support/http.hpp"
#include "support/paths.hpp"

namespace keyfan::test::databases {
namespace {

TEST_CASE("databases: SELECT, MOVE and COPY answer as Redis does") {
  Twins twins{GENERATE(std::string{}, wide_rule)};
  std::vector<Command> commands;
  for (const char* from : {"0", "1"}) {
    commands.push_back({"SELECT", from});
    for (const char* to : {"0", "1", "2", "16", "-1", "x"}) {
      const std::vector<Command> round{{"SET", "a", std::string{from} + to},
                                       {"COPY", "a", "b", "DB", to},
                                       {"COPY", "a", "a", "replace", "db", "3", "db", to},
                                       {"COPY", "a", "c", "DB", to, "WRONG"},
                                       {"SET", "m", to, "EXAT", "4102444800"},
                                       {"MOVE", "m", to},
                                       {"MOVE", "absent", to},
                                       {"MOVE", "a", to},
                                       {"SELECT", to},
                                       {"MGET", "a", "b", "c", "m"},
                                       {"EXPIRETIME", "m"},
                                       {"DBSIZE"},
                                       {"SELECT", from}};
      commands.insert(commands.end(), round.begin(), round.end());
    }
  }
  twins.compare(commands);
  twins.compare({{"SWAPDB", "0", "0"},
                 {"SWAPDB", "x", "0"},
                 {"SWAPDB", "1", "16"},
                 {"CONFIG", "GET", "databases"},
                 {"RESET"},
                 {"GET", "a"}});
  CHECK(twins.client("SWAPDB", 0, 1).is_error("ERR keyfan does not serve"));

  const std::string stored = Database::numbered(1)->prefix + "a";
  for (const Command& words :
       {command("GET", stored), command("MOVE", stored, 2), command("COPY", stored, "x", "DB", 2),
        command("WATCH", stored), command("COPY", "a", stored, "REPLACE")})
    CHECK(twins.client(words).contains("are keyfan's own"));
}

TEST_CASE("databases: a flush of database 0 spares a key that is moving between two others") {
  Cluster cluster;
  const Keyfan proxy(cluster);
  Client client = selected(proxy.client(), 1);
  Client flusher = proxy.client();
  constexpr int moves = 200;
  for (int i = 0; i < moves; ++i) {
    REQUIRE(client("SET", i, "v") == "OK");
    for (int flush = 0; flush < 4; ++flush) flusher.send("FLUSHDB");
    CHECK(client("MOVE", i, 2) == 1);
    for (int flush = 0; flush < 4; ++flush) REQUIRE(flusher.read() == "OK");
  }
  CHECK(client("DBSIZE") == 0);
  CHECK(selected(proxy.client(), 2)("DBSIZE") == moves);
}

TEST_CASE("databases: words that look like keys are left alone, with field TTL servers too") {
  Twins twins;
  twins.compare({{"SELECT", "1"},
                 {"GEOADD", "g", "1", "1", "m"},
                 {"GEORADIUS", "g", "1", "1", "10", "km", "STORE", "d1", "STORE", "d2"},
                 {"EXISTS", "d1"},
                 {"ZCARD", "d2"},
                 {"XGROUP", "CREATE", "x", "g", "0", "MKSTREAM"},
                 {"XADD", "x", "1-1", "f", "v"},
                 {"XREADGROUP", "COUNT", "1", "GROUP", "g", "streams", "STREAMS", "x", ">"}});
}

TEST_CASE("databases: a split key moves into a database and back") {
  Twins twins{wide_rule};
  Command fields{"HSET", "big"};
  for (int i = 0; i < 200; ++i) append(fields, command(i, i));
  twins.compare({fields});
  wait_until("it is split", [&] { return twins.cluster.direct("TYPE", "big") == "stream"; });
  twins.compare({{"HLEN", "big"},
                 {"MOVE", "big", "4"},
                 {"HLEN", "big"},
                 {"SELECT", "4"},
                 {"HSET", "big", "x", "y"},
                 {"COPY", "big", "big", "DB", "0"},
                 {"SELECT", "0"},
                 {"HLEN", "big"}});
}

TEST_CASE("databases: with databases: 1, or as a cluster, there is one, however many the nodes have") {
  const bool may_have_more = Redis{}("CONFIG", "GET", "cluster-databases").size() > 0;
  Cluster cluster({.options = may_have_more ? Command{"--cluster-databases", "4"} : Command{}});
  const Keyfan proxy(cluster, GENERATE("databases: 1", "mode: cluster"));
  Client client = proxy.client();
  REQUIRE(client("MSET", "{t}a", "copy", "{t}b", "precious") == "OK");
  for (const Command& words : {command("SELECT", 1), command("MOVE", "{t}a", 1),
                               command("COPY", "{t}a", "{t}b", "DB", 1, "REPLACE")})
    CHECK(client(words).is_error());
  CHECK(client("MGET", "{t}a", "{t}b") == array("copy", "precious"));
  for (Redis* node : cluster.primaries()) CHECK_FALSE(node->info("keyspace").contains("db1"));
}

TEST_CASE("databases: replies and errors hold the client's names, in both protocols") {
  Twins twins;
  twins.compare({{"SELECT", "2"}});
  for (const char* protocol : {"2", "3"}) {
    twins.client("HELLO", protocol);
    twins.expected("HELLO", protocol);
    const std::vector<Command> commands{
        {"FLUSHDB"},
        {"RPUSH", "l", "keyfan:db:2:{1}:", "b", "c"},
        {"ZADD", "z", "1", "m", "2", "n"},
        {"BLPOP", "none", "l", "0"},
        {"LMPOP", "2", "2", "l", "LEFT"},
        {"BZPOPMIN", "none", "z", "0"},
        {"BZMPOP", "0", "1", "z", "MAX"},
        {"XADD", "s", "1-1", "f", "v"},
        {"XADD", "streams", "1-1", "f", "v"},
        {"XREAD", "STREAMS", "s", "streams", "0", "0"},
        {"XGROUP", "CREATE", "s", "streams", "0"},
        {"XREADGROUP", "COUNT", "1", "GROUP", "streams", "c", "STREAMS", "s", ">"},
        {"XREADGROUP", "GROUP", "none", "c", "STREAMS", "s", ">"},
        {"XPENDING", "s", "none"},
        {"OBJECT", "REFCOUNT", "s"},
        {"KEYS", "s?*"},
        {"DBSIZE"}};
    twins.compare(commands);
    std::vector<Command> transaction = commands;
    transaction.insert(transaction.begin(), {{"WATCH", "l", "z"}, {"MULTI"}});
    transaction.push_back({"EXEC"});
    twins.compare(transaction);
    for (const Command& words : commands) {
      if (words[0][0] != 'B')
        twins.compare({command("EVAL", "redis.setresp(ARGV[1]) return redis.pcall(unpack(ARGV, 2))", 0,
                               protocol, words)});
    }
  }
}

TEST_CASE("databases: a transaction may select, but not span two") {
  Twins twins;
  twins.compare({{"MULTI"},         {"SELECT", "1"}, {"SET", "a", "1"}, {"INCR", "b"}, {"SELECT", "2"},
                 {"EXEC"},          {"MULTI"},       {"SET", "a", "2"}, {"EXEC"},      {"WATCH", "a"},
                 {"SET", "a", "3"}, {"MULTI"},       {"SELECT", "1"},   {"EXEC"},      {"GET", "a"},
                 {"MULTI"},         {"SELECT", "1"}, {"DISCARD"},       {"GET", "a"},  {"SELECT", "1"},
                 {"MGET", "a", "b"}});
  const auto replies = twins.client.pipeline(
      {{"MULTI"}, {"SET", "a", "x"}, {"SELECT", "2"}, {"SET", "a", "x"}, {"EXEC"}, {"GET", "a"}});
  CHECK(replies[3].contains("several databases"));
  CHECK(replies[5] == "1");
}

TEST_CASE("databases: SORT follows its patterns") {
  Twins twins;
  twins.compare({{"SELECT", "1"},
                 {"RPUSH", "l", "3", "1", "2", "4", "10"},
                 {"ZADD", "z", "1", "3", "2", "1", "3", "2"},
                 {"MSET", "w:1", "9", "w:2", "-1.5", "w:3", "9", "t:1", "b", "t:2", "a", "t:3", "c"},
                 {"HSET", "h:1", "f", "5"},
                 {"HSET", "h:2", "f", "4"},
                 {"RPUSH", "w:4", "x"}});
  for (const std::string key : {"l", "z", "absent", "w:1"}) {
    for (const Command& order : {Command{},
                                 {"BY", "w:*"},
                                 {"by", "h:*->f", "DESC"},
                                 {"BY", "nosort"},
                                 {"BY", "t:*"},
                                 {"ALPHA", "DESC"},
                                 {"BY", "w:*", "LIMIT", "1", "2"},
                                 {"LIMIT", "x", "1"},
                                 {"WRONG"}}) {
      for (const Command& gets : {Command{}, {"GET", "#", "GET", "w:*", "GET", "h:*->f", "GET", "w:1"}})
        twins.compare({command("SORT_RO", key, order, gets),
                       command("SORT", key, order, gets, "STORE", "out"),
                       {"LRANGE", "out", "0", "-1"}});
    }
  }
  twins.compare({{"SORT", "z", "BY", "t:*", "ALPHA", "DESC"},
                 {"EVAL", "return redis.call('SORT', 'l', 'BY', 'w:*', 'GET', 't:*')", "0"}});
}

TEST_CASE("databases: listings and flushes know each, at any size") {
  Twins twins{GENERATE(std::string{}, wide_rule)};
  const int count = GENERATE(30, 6000);
  std::vector<Client> clients;
  for (int database = 0; database < 3; ++database) {
    clients.push_back(selected(twins.proxy.client(), database));
    fill(clients.back(), std::to_string(database) + ":", count);
  }
  const std::string neighbour = "{" + std::string{cluster::tag_for(Database::numbered(1)->slot)} + "}";
  REQUIRE(clients[0]("RENAME", "0:0", neighbour) == "OK");
  REQUIRE(clients[1]("EXPIRE", "1:0", 1000) == 1);

  for (int database = 0; database < 3; ++database) {
    Client& client = clients[database];
    const std::vector<std::string> scanned = client.scan({"SCAN"}, {"COUNT", "100"});
    CHECK(std::ssize(std::set(scanned.begin(), scanned.end())) == count);
    CHECK(std::ssize(client("KEYS", "*").elements) == count);
    CHECK(client("KEYS", "[0-2]:[^2-9]?").size() == 10);
    CHECK(client.scan({"SCAN"}, {"TYPE", "list"}).empty());
    CHECK(client("DBSIZE") == count);
    CHECK(client("EXISTS", client("RANDOMKEY").text) == 1);
  }
  if (count < 1000) {
    CHECK_THAT(clients[2]("INFO", "keyspace").text, Catch::Contains("db0:keys=30,expires=0") &&
                                                        Catch::Contains("db1:keys=30,expires=1") &&
                                                        Catch::Contains("db2:keys=30,"));
  }
  CHECK(clients[2]("CLIENT", "INFO").contains(" db=2 "));

  const auto sizes = [&] {
    return std::vector{clients[0]("DBSIZE").integer(), clients[1]("DBSIZE").integer(),
                       clients[2]("DBSIZE").integer()};
  };
  CHECK(clients[1]("FLUSHDB") == "OK");
  CHECK(sizes() == std::vector<std::int64_t>{count, 0, count});
  CHECK(clients[1]("RANDOMKEY") == nil);
  CHECK(clients[0]("FLUSHDB") == "OK");
  CHECK(sizes() == std::vector<std::int64_t>{0, 0, count});
  CHECK(clients[0]("RANDOMKEY") == nil);
  CHECK(clients[1]("FLUSHALL") == "OK");
  CHECK(sizes() == std::vector<std::int64_t>{0, 0, 0});
}

TEST_CASE("databases: keyspace events name their database, once for each subscription") {
  Twins twins{"", {"--notify-keyspace-events", "KEA"}};
  const auto heard_on = [](Port port) {
    Client listener{port};
    for (const char* pattern : {"__key*", "__keyevent@*__:set", "__keyspace@5__:a*", "__keyspace@[56]__:*",
                                "__keyevent@0__:*", "*:b"})
      listener("PSUBSCRIBE", pattern);
    for (const char* channel :
         {"__keyspace@5__:a", "__keyevent@5__:set", "__keyevent@0__:set", "__keyevent@6__:set"})
      listener("SUBSCRIBE", channel);
    listener("UNSUBSCRIBE", "__keyevent@0__:set");
    listener("UNSUBSCRIBE", "__keyevent@6__:set");
    std::multiset<std::string> heard;
    // One database's events come in order, so its last marks their end.
    for (const int database : {5, 6}) {
      selected(Client{port}, database).pipeline({{"SET", "a", "1"}, {"SET", "b", "1"}, {"LPUSH", "z", "1"}});
      for (Reply message; !(message.type == Reply::Type::array && message.elements.back() == "z");)
        heard.insert(to_string(message = listener.read()));
    }
    return heard;
  };
  CHECK(heard_on(twins.proxy.port()) == heard_on(twins.reference.port()));
}

TEST_CASE("databases: commands of several keys wait for a migration that outlasts the timeout") {
  Cluster cluster;
  const Keyfan proxy(cluster, "cluster:\n  timeout: 1s");
  Client client = selected(proxy.client(), 1);
  REQUIRE(client("MSET", "moved", 1, "stays", 41) == "OK");
  const int slot = slot_of_database(1);
  SlotMove move = cluster.begin_move(slot, cluster.other_than(cluster.slot_owner(slot)));
  move.move_key(stored_name(1, "moved"));
  CHECK(client("INCR", "moved") == 2);
  CHECK(client("BRPOP", "a", "b", "0.1") == nil);

  const std::vector<std::vector<Command>> requests{
      {{"EVAL", "return redis.call('GET', 'stays')", "1", "absent"}},
      {{"MGET", "moved", "stays"}},
      {{"MULTI"}, {"GET", "moved"}, {"GET", "stays"}, {"EXEC"}},
      {{"WATCH", "moved", "stays"}},
      {{"DBSIZE"}},
      {{"BLPOP", "none", "list", "0.1"}}};
  REQUIRE(client("RPUSH", "list", "job") == 1);
  std::vector<Client> waiters;
  for (const std::vector<Command>& commands : requests) {
    Client& waiter = waiters.emplace_back(selected(proxy.client(), 1));
    for (const Command& words : commands) waiter.send(words);
    for (std::size_t i = 1; i < commands.size(); ++i) waiter.read();
  }
  CHECK_FALSE(waiters[0].has_input(2500ms));
  move.finish();
  CHECK(waiters[0].read() == "41");
  CHECK(waiters[1].read() == array("2", "41"));
  CHECK(waiters[2].read() == array("2", "41"));
  CHECK(waiters[3].read() == "OK");
  CHECK(waiters[4].read().integer() >= 2);
  CHECK(waiters[5].read() == array("list", "job"));
}

TEST_CASE("databases: a queue loses no job through moves of its slot and a failover") {
  Cluster cluster({.replicas_each = 1});
  const std::string patient = "cluster:\n  timeout: 20s";
  const Keyfan one(cluster, patient);
  const Keyfan other(cluster, patient);
  const int slot = slot_of_database(1);
  std::atomic<int> sent = 0;
  std::atomic<int> done = 0;
  std::atomic<bool> is_over = false;
  const auto wait_for_jobs = [&] {
    wait_until("jobs are done", [&, from = done.load()] { return done > from + 20; });
  };
  auto faults = std::async(std::launch::async, [&] {
    const std::shared_ptr<void> ending{nullptr, [&](void* /*nothing*/) { is_over = true; }};
    for (int moves = 0; moves < 2; ++moves) {
      wait_for_jobs();
      cluster.move_slot(slot, cluster.other_than(cluster.slot_owner(slot)));
    }
    wait_for_jobs();
    Redis& heir = cluster.replica_of(cluster.slot_owner(slot));
    wait_until("the replica has taken over", [&] {
      if (heir("ROLE")[0] == "master") return true;
      heir("CLUSTER", "FAILOVER");
      return wait_until([&] { return heir("ROLE")[0] == "master"; }, 10s);
    });
    wait_for_jobs();
  });

  on_clients(4, one, other, [&](Client& client, int number) {
    client("SELECT", 1);
    while (number == 0 && !is_over) {
      const int job = sent;
      const Reply reply = client(
          "EVAL",
          "redis.call('HSET', 'job:' .. ARGV[1], 'runs', 0) return redis.call('LPUSH', KEYS[1], ARGV[1])", 1,
          job % 2 == 0 ? "high" : "low", job);
      insist(!reply.is_error(), reply);
      ++sent;
      wait_until("the workers keep up", [&] { return sent - done < 50; });
    }
    while (number > 0 && (!is_over || done < sent)) {
      const Reply job = client("BRPOP", "high", "low", "0.2");
      // A primary that steps down hangs up on its blocked clients, as a lone Redis would.
      if (job.is_nil() || job.contains("does not know the command's outcome")) continue;
      insist(!job.is_error(), job);
      const Reply runs =
          client
              .pipeline(
                  {{"MULTI"}, {"HINCRBY", "job:" + job[1].text, "runs", "1"}, {"INCR", "done"}, {"EXEC"}})
              .back();
      insist(!runs.is_error() && runs[0] == 1, runs);
      ++done;
    }
  });
  faults.get();
  Client client = selected(one.client(), 1);
  CHECK(std::stoi(client("GET", "done").text) + client("LLEN", "high").integer() +
            client("LLEN", "low").integer() ==
        sent);
}

TEST_CASE("databases: the metrics show each one's load and size, and one that outgrows its share is logged") {
  Cluster cluster({.options = {"--maxmemory", "40mb"}});
  const Port admin = free_port();
  const Keyfan proxy(cluster, "admin: 127.0.0.1:" + std::to_string(admin));
  Client client = selected(proxy.client(), 2);
  for (int i = 0; i < 24; ++i) REQUIRE(client("SET", i, std::string(1'000'000, 'v')) == "OK");
  proxy.wait_for_log("database 2 has outgrown its share");
  wait_until("all its keys are counted", [&] {
    return get(admin, "/metrics").body.find("keyfan_database_keys{database=\"2\"} 24\n") != std::string::npos;
  });
  CHECK_THAT(get(admin, "/metrics").body,
             Catch::Contains("keyfan_database_requests_total{database=\"2\"} 25\n"));
  CHECK_THAT(get(admin, "/api/status").body, Catch::Contains(R"("databases":[{"number":0)"));
}

TEST_CASE("databases: the manual's loop copies a standalone Redis in, and out again") {
  const std::string page = read_file(source_path("docs/guides/databases.md"));
  const std::size_t start = page.find("copy_redis() {");
  REQUIRE(start != std::string::npos);
  const std::string function = page.substr(start, page.find("\n}\n", start) + 3 - start);
  const auto copy = [&](Port from, Port to) {
    const Outcome outcome = run({"bash", "-c", function + "copy_redis 127.0.0.1 $1 127.0.0.1 $2", "bash",
                                 std::to_string(from), std::to_string(to)});
    CHECK(outcome.out + outcome.err == "");
  };

  Twins twins{"allow_admin: true\n" + wide_rule};
  const std::string odd{"a \"b\"\n\0\xff$%s", 11};
  for (const int database : {0, 1, 15}) {
    twins.expected("SELECT", database);
    fill(twins.expected, std::to_string(database), 250);
    twins.expected("SET", odd, database, "EX", 1000);
    for (int i = 0; i < 50; ++i) twins.expected("ZADD", "KEYS", i, i + database);
  }
  copy(twins.reference.port(), twins.proxy.port());
  const Redis last;
  copy(twins.proxy.port(), last.port());
  for (const Port port : {twins.proxy.port(), last.port()}) {
    twins.client = Client{port};
    for (const char* database : {"0", "1", "2", "15"})
      twins.compare(
          {{"SELECT", database}, {"DBSIZE"}, {"GET", odd}, {"ZRANGE", "KEYS", "0", "-1"}, {"GET", "1249"}});
    CHECK(twins.client("TTL", odd).integer() > 500);
  }
  CHECK(twins.proxy.client()("MIGRATE", "127.0.0.1", last.port(), "01", 0, 1000).contains("without COPY"));
  CHECK(twins.proxy.client()("MIGRATE", "127.0.0.1", last.port(), odd, 99, 1000, "COPY", "REPLACE")
            .contains("out of range"));
}

}  // namespace
}  // namespace keyfan::test::databases
