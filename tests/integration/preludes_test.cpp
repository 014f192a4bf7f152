// Scripts on keys under rules.

#include <catch2/catch.hpp>

#include "support/collections.hpp"
#include "support/crowd.hpp"

namespace keyfan::test {
namespace {

constexpr std::string_view rules = R"(
cluster:
  timeout: 20s
rules:
  - {name: all, match: 'k:*', strategy: auto, split_at: 50}
  - {name: tiny, match: 'p:*', strategy: packed_strings, expected_keys: 5000000}
  - {name: hot, match: 'hot:*', strategy: replicated, max_stale: 1h}
  - {name: objects, match: 'g.[a-f]*', strategy: grouped_strings}
)";

struct Preludes {
  bool is_split(const std::string& key) { return cluster.direct("TYPE", key) == "stream"; }
  void fill(const std::string& key, std::size_t type = 0) {
    for (Client* server : {&client, &reference})
      REQUIRE_FALSE((*server)(collection_types().at(type).adding(key, 0, 400)).is_error());
    wait_until("the key is split", [&] { return is_split(key); });
  }
  template <class... Words>
  void compare(const Words&... words) {
    CAPTURE(command(words...));
    CHECK(client(words...) == reference(words...));
  }

  Cluster cluster;
  Redis redis;
  Keyfan proxy{cluster, rules};
  Client client = proxy.client();
  Client reference = redis.client();
};

TEST_CASE_METHOD(Preludes, "preludes: a script's replies and errors are Redis's, and so is a field TTL") {
  const int protocol = GENERATE(2, 3);
  client = proxy.client(protocol);
  reference = redis.client(protocol);
  for (const char* script : {
           "return {KEYS, ARGV, #ARGV, false, 3.7, {ok = 'fine'}}",
           "return nil -- to the end",
           "return {{ok = 'KEYFAN again'}, {}, {}, {}}",
           "return {err = 'MOVED 1 here'}",
           "return redis.error_reply('NOSCRIPT No matching script. Please use EVAL.')",
           "redis.call('SET', KEYS[1], 'x')\n\nredis.call('INCR', KEYS[1])\nreturn 1",
           "local a = 1\nreturn redis.call('LPUSH', KEYS[1], a)",
           "#!lua flags=no-writes\nlocal a\nreturn a.b",
           "#!lua flags=no-writes\nredis.call('DEL', KEYS[1])",
           "\nerror('mine')",
           "return {pcall(redis.call, 'INCR', KEYS[1])}",
           "return redis.pcall('NO SUCH')",
           "redis.setresp(3) return redis.call(string.upper('hgetall'), KEYS[1] .. 'absent')",
           "return undefined",
           "return (",
       }) {
    for (int time = 0; time < 2; ++time) compare("EVAL", script, 1, "k:{t}", "a", "b");
  }
  fill("k:h");
  if (reference("HEXPIRE", "k:h", 5000, "FIELDS", 1, 7).is_error()) return;
  client("HEXPIRE", "k:h", 5000, "FIELDS", 1, 7);
  CHECK(client("EVAL",
               "local old = redis.call('HGET', KEYS[1], 7) redis.call('HSET', KEYS[1], 7, 'x') return {old, "
               "redis.call('HTTL', KEYS[1], 'FIELDS', 1, 7)}",
               1, "k:h") == array("7", array(-1)));
}

TEST_CASE_METHOD(Preludes, "preludes: a script on one element keeps its key split") {
  fill("k:h");
  fill("k:z", 2);
  const Keyfan other{cluster, rules};
  const std::string sha = client("SCRIPT", "LOAD",
                                 "local old = redis.call('hget', KEYS[1], ARGV[2]) redis.call('hset', "
                                 "KEYS[1], ARGV[2], old + ARGV[1]) return old")
                              .text;
  on_clients(4, proxy, other, [&](Client& own, int /*number*/) {
    for (int field = 0; field < 50; ++field) {
      const Reply old = own("EVALSHA", sha, 1, "k:h", 1000, field);
      insist(!old.is_error(), old);
    }
  });
  CHECK(client("HMGET", "k:h", 0, 49, 50) == array("4000", "4049", "50"));
  compare(
      "EVAL",
      "return redis.call('ZADD', KEYS[1], 'XX', 'CH', 0.5, '1' .. ARGV[1]) + redis.call('EXISTS', KEYS[1])",
      1, "k:z", 2);
  CHECK(is_split("k:h"));
  CHECK(is_split("k:z"));
}

TEST_CASE_METHOD(Preludes, "preludes: a script that steps outside its element runs once, on the whole key") {
  Client subscriber = proxy.client();
  subscriber("SUBSCRIBE", "news");
  for (const std::string step :
       {"redis.call('HLEN', KEYS[1])", "select(2, pcall(redis.call, 'HGET', KEYS[1], 8))"}) {
    const std::string key = cluster.key_on(cluster.slot_owner(16383), "k:" + std::to_string(step.size()));
    fill(key);
    compare("EVAL",
            "redis.call('HINCRBY', KEYS[1], 7, 1) redis.call('PUBLISH', 'news', KEYS[1]) return " + step, 1,
            key);
    compare("HGET", key, 7);
    CHECK_FALSE(is_split(key));
    CHECK(subscriber.read()[2] == key);
  }
  CHECK(subscriber("PING")[0] == "pong");
}

TEST_CASE_METHOD(Preludes, "preludes: names that a script builds are never misread") {
  wait_until("a key is packed",
             [&] { return client("SET", "p:{t}n", 41) == "OK" && cluster.direct("EXISTS", "p:{t}n") == 0; });
  CHECK(client("EVAL_RO", "return redis.call('GET', 'p:{t}' .. 'n')", 1, "{t}") == "41");
  client("SET", "p:{t}n", 41);
  for (const char* api : {"_G.redis", "loadstring('return redis')()"}) {
    CHECK(client("EVAL", "return " + std::string{api} + ".call('GET', 'p:{t}n')", 1, "{t}") == "41");
    client("SET", "p:{t}n", 41);
  }
  CHECK(client("EVAL", "redis.call('SET', KEYS[1], 1) return redis.call('INCR', 'p:{t}n')", 1, "{t}") == 42);
  CHECK(client("EVAL", "return redis.call('INCR', KEYS[1])", 1, "p:{t}n") == 43);
  CHECK(cluster.direct("EXISTS", "p:{t}n") == 0);

  fill("k:{t}a");
  CHECK(client("EVAL", "return redis.call('HLEN', 'k:{t}a')", 1, "{t}") == 400);
  fill("k:{t}b");
  const std::string writes_first = "redis.call('INCR', KEYS[1]) return redis.call('HLEN', 'k:{t}b')";
  CHECK(client("EVAL", writes_first, 1, "{t}").contains("ran in part"));
  CHECK(client("GET", "{t}") == "2");
  CHECK(client("EVAL", writes_first, 1, "{t}") == 400);

  client("SET", "hot:{t}", 1);
  for (const char* ending : {"", " error('then')"}) {
    wait_until("there are copies", [&] {
      return !client("GET", "hot:{t}").is_error() && !cluster.keys("keyfan:*:copy:*").empty();
    });
    client("EVAL", std::string{"redis.call('INCR', 'hot:{t}')"} + ending, 1, "{t}");
    CHECK(cluster.keys("keyfan:*:copy:*").empty());
  }
  CHECK(client("GET", "hot:{t}") == "3");
  CHECK(client("EVAL", "return redis.call('KEYS', 'p:*')", 1, "{t}")
            .contains("as a rule or a database stores them"));
  CHECK(client("EVAL", "return redis.call('GET', 'g.a{t}-x')", 1, "{t}").contains("grouped"));
  CHECK(client("EVAL", "return redis.call('GET', 'g.z{t}-x')", 1, "{t}") == nil);
}

TEST_CASE_METHOD(Preludes, "preludes: a script without keys goes to the slot of the first that it touches") {
  for (int i = 0; i < 9; ++i)
    compare("EVAL", "return {#KEYS, redis.call('INCRBY', ARGV[1], 2)}", 0, "key" + std::to_string(i));
  CHECK(client("EVAL", "return redis.call('KEYS', '*')", 0).contains("one node's share"));
  compare("EVAL", "return redis.pcall('PUBLISH', 'news')", 0);
}

TEST_CASE_METHOD(Preludes, "preludes: a transaction may call a script that it has only just sent") {
  const std::string script = "return redis.call('INCR', KEYS[1])";
  const std::string digest = reference("SCRIPT", "LOAD", script).text;
  const std::vector<Command> commands{
      {"MULTI"}, command("EVAL", script, 1, "k:n"), command("EVALSHA", digest, 1, "k:n"), {"EXEC"}};
  CHECK(client.pipeline(commands).back() == array(1, 2));
}

TEST_CASE_METHOD(Preludes, "preludes: a script alone in a transaction runs as it does outside one") {
  fill("k:{t}a");
  const Command script = command("EVAL", "return redis.call('HLEN', 'k:{t}a')", 1, "{t}");
  CHECK(client.pipeline({{"MULTI"}, script, {"EXEC"}}).back() == array(400));
}

TEST_CASE_METHOD(Preludes, "preludes: SORT's patterns find a packed value, on a server with field TTLs") {
  // Older servers allow no patterns in a cluster.
  if (cluster.node(0)("COMMAND", "INFO", "httl")[0].is_nil()) return;
  client("RPUSH", "{t}list", "n");
  wait_until("a key is packed",
             [&] { return client("SET", "p:{t}n", 41) == "OK" && cluster.direct("EXISTS", "p:{t}n") == 0; });
  CHECK(client("EVAL", "return redis.call('SORT', KEYS[1], 'BY', 'nosort', 'GET', 'p:{t}*')", 1, "{t}list") ==
        array("41"));
}

const std::string library = R"(#!lua name=lib
local calls = 0
local call
local function any(keys, args) call = call or redis.call return call(unpack(args)) end
redis.register_function('any', any)
redis.register_function{function_name = 'count', flags = {'no-writes'}, description = 'd', callback = function(keys, args)
  calls = calls + 1
  if args[1] then error('mine') end
  return {calls, keys, args}
end})";

TEST_CASE_METHOD(Preludes, "preludes: names that a function builds are never misread") {
  if (GENERATE(true, false)) {
    REQUIRE(client("FUNCTION", "LOAD", library) == "lib");
  } else {
    cluster.on_primaries("FUNCTION", "LOAD", library);
  }
  wait_until("a key is packed",
             [&] { return client("SET", "p:{t}n", 41) == "OK" && cluster.direct("EXISTS", "p:{t}n") == 0; });
  const Command increment = command("FCALL", "any", 1, "{t}", "INCR", "p:{t}n");
  CHECK(client.pipeline({{"MULTI"}, increment, {"EXISTS", "{t}"}, {"EXEC"}}).back() == array(42, 0));
  fill("k:{t}a");
  CHECK(client("FCALL", "any", 1, "{t}", "TYPE", "k:{t}a") == "hash");
  CHECK(client("FCALL", "any", 1, "{t}", "GET", "g.a{t}-x").contains("grouped"));
  for (int i = 0; i < 9; ++i) CHECK(client("FCALL", "any", 0, "INCR", i) == 1);
  REQUIRE(
      client("FUNCTION", "LOAD",
             "#!lua name=odd\nredis.register_function{Function_Name = 'odd', callback = function() end}") ==
      "odd");
  CHECK(client("FCALL", "odd", 1, "{t}").is_error("ERR keyfan refuses the function"));
  // It still works for a client that goes to the node.
  CHECK(cluster.owner("{t}")("FCALL", "any", 1, "{t}", "HLEN", "k:{t}a") == 400);
}

TEST_CASE_METHOD(Preludes,
                 "preludes: a library looks and behaves as it was loaded, also where there are field TTLs") {
  const int protocol = GENERATE(2, 3);
  client = proxy.client(protocol);
  reference = redis.client(protocol);
  compare("FUNCTION", "LOAD", "#!lua name=bad\nlocal call = redis.call");
  compare("FUNCTION", "LOAD", library);
  for (int i = 0; i < 3; ++i) compare("FCALL_RO", "count", 1, "k:a");
  compare("FCALL", "count", 1, "k:a", "fail");
  compare("FCALL_RO", "any", 1, "k:a", "GET", "k:a");
  compare("FCALL", "absent", 1, "k:a");
  compare("FUNCTION", "STATS");
  compare("FUNCTION", "LOAD", "REPLACE",
          "#!lua name=lib\nredis.register_function('one', function() return 1 end)");
  compare("FUNCTION", "LIST", "WITHCODE");
  compare("FCALL", "count", 1, "k:a");
  compare("FCALL", "ONE", 1, "k:a");
}

TEST_CASE_METHOD(Preludes, "preludes: every proxy finds a script, until it is flushed") {
  const Keyfan other{cluster, rules};
  Client far = other.client();
  const std::string loaded = client("SCRIPT", "LOAD", "return 1").text;
  REQUIRE(client("EVAL", "return 2", 1, "k:a") == 2);
  const std::string evaluated = reference("SCRIPT", "LOAD", "return 2").text;
  CHECK(far("SCRIPT", "EXISTS", evaluated) == array(1));
  REQUIRE(client("FLUSHALL") == "OK");
  CHECK(far("SCRIPT", "EXISTS", loaded, evaluated) == array(1, 1));
  CHECK(far("EVALSHA", loaded, 1, "k:b") == 1);
  CHECK(far.pipeline({{"MULTI"}, command("EVALSHA", evaluated, 1, "k:b"), {"EXEC"}}).back() == array(2));
  REQUIRE(client("SCRIPT", "FLUSH") == "OK");
  CHECK(far("EVALSHA", loaded, 1, "k:b").is_error("NOSCRIPT"));
  CHECK(far("SCRIPT", "EXISTS", loaded, evaluated) == array(0, 0));
}

}  // namespace
}  // namespace keyfan::test
