// chunked_string, `scripts: while_plain`, and clusters that evict or are full. What chunked_string shares
// with sharded_bitmap is in bitmap_test.cpp.

#include <algorithm>
#include <atomic>
#include <catch2/catch.hpp>
#include <future>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

// A part of `s:*` holds 40 bytes of the string, and one of `p:*` 65,512.
constexpr std::string_view rules = R"(
cluster:
  timeout: 20s
rules:
  - {name: pages, match: 'p:*', strategy: chunked_string}
  - {name: small, match: 's:*', strategy: chunked_string, part_size: 64, scripts: while_plain}
  - {name: carts, match: 'h:*', strategy: bucketed_hash, split_at: 5, buckets: 4, scripts: while_plain}
  - {name: cache, match: 'e:*', strategy: bucketed_hash, split_at: 5, buckets: 4, evictable: true}
)";
constexpr std::size_t span = 65512;
const std::string page(10 * span, 'p');

struct Strings {
  /// The parts that hold data, which leaves out fences.
  std::vector<std::string> parts(std::string_view type = "string") {
    std::vector<std::string> names = cluster.keys("keyfan:[0-9]*:{*}:????????????????:*[0-9]");
    std::erase_if(names, [&](const std::string& name) { return cluster.direct("TYPE", name) != type; });
    return names;
  }
  std::ptrdiff_t parts_with_ttl(std::string_view type = "string") {
    return std::ranges::count_if(
        parts(type), [&](const std::string& name) { return cluster.direct("TTL", name).integer() > 0; });
  }
  void fill_hash(const std::string& key) {
    for (int i = 0; i < 40; ++i) client("HSET", key, i, "v").integer();
  }
  void split_hash(const std::string& key) {
    const std::size_t before = parts("hash").size();
    wait_until("the hash is split", [&] {
      fill_hash(key);
      const Reply entries = cluster.direct("XREVRANGE", key, "+", "-");
      return !entries.is_error() && entries[0][1][1].contains("1 stable") &&
             parts("hash").size() == before + 4;
    });
  }
  /// Lets each node grow by so many bytes.
  void limit_memory(std::string_view policy, std::int64_t room) {
    for (Redis* node : cluster.primaries())
      node->must("CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", node->stat("used_memory") + room);
  }
  /// Runs `work(client, number)` on four connections to two proxies at once.
  template <class Work>
  void on_four_clients(const Keyfan& other, Work work) {
    std::vector<std::future<void>> runs;
    runs.reserve(4);
    for (int number = 0; number < 4; ++number) {
      runs.push_back(std::async(std::launch::async, [&, number] {
        Client own = (number % 2 == 0 ? proxy : other).client(number < 2 ? 2 : 3);
        work(own, number);
      }));
    }
    for (auto& run : runs) run.get();
  }

  Cluster cluster;
  Keyfan proxy{cluster, rules};
  Client client = proxy.client();
};

/// For other threads than Catch's.
void insist(bool condition, const Reply& reply) {
  if (!condition) throw std::runtime_error("unexpected " + to_string(reply));
}

TEST_CASE_METHOD(Strings, "chunked_string: MSET chunks, and a range touches only its chunks") {
  CHECK(client("MSET", "p:{a}big", page, "p:{a}small", "v") == "OK");
  CHECK(parts().size() == 10);
  CHECK(cluster.direct("TYPE", "p:{a}small") == "string");
  CHECK(client("MGET", "p:{a}big", "p:{a}none", "p:{a}small") == array(page, nil, "v"));

  const auto sent = [&] { return cluster.stat("total_net_output_bytes"); };
  const std::int64_t before = sent();
  CHECK(client("SETRANGE", "p:{a}big", 3 * span - 2, "edge") == page.size());
  CHECK(client("GETRANGE", "p:{a}big", 3 * span - 3, 3 * span + 2) == "pedgep");
  CHECK(sent() - before < std::ssize(page) / 4);
}

TEST_CASE_METHOD(Strings, "chunked_string: constant overwriting tears no GET and leaves no chunk") {
  const Keyfan other{cluster, rules};
  const std::array values{std::string(3 * span, 'a'), std::string(2 * span + 5, 'b')};
  REQUIRE(client("SET", "p:k", values[0]) == "OK");
  std::atomic<int> writes = 0;
  on_four_clients(other, [&](Client& own, int number) {
    for (int i = 0; number < 2 ? i < 50 : writes < 100 && i < 500; ++i) {
      const Reply reply = number < 2 ? own("SET", "p:k", values.at(number)) : own("GET", "p:k");
      writes += number < 2 ? 1 : 0;
      insist(number < 2 ? reply == "OK" : reply == values[0] || reply == values[1], reply);
    }
  });
  CHECK(client("DEL", "p:k") == 1);
  CHECK(parts().empty());
}

TEST_CASE_METHOD(Strings, "chunked_string: a counter that becomes plain loses no other write") {
  Client second = proxy.client();
  for (int round = 0; round < 30; ++round) {
    REQUIRE(client("SET", "s:n", "10." + std::string(100, '0')) == "OK");
    client.send("INCRBYFLOAT", "s:n", 1);
    // Makes the first digit a 3, at a later step of the other command in each round.
    for (int i = 0; i < round; ++i) second("EXISTS", "s:n");
    CHECK(second("SETBIT", "s:n", 6, 1) == 0);
    CHECK_FALSE(client.read().is_error());
    CHECK(client("GET", "s:n") == "31");
  }
}

TEST_CASE_METHOD(Strings, "while_plain: scripts run until a key is split") {
  const std::string script = "return redis.call('HSET', KEYS[1], ARGV[1], 'v')";
  const std::string sha = client("SCRIPT", "LOAD", script).text;
  client("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('f', function(k) return k[1] end)");
  CHECK(client("EVAL", script, 1, "h:{a}", "f") == 1);
  CHECK(client("FCALL", "f", 2, "{a}", "h:{a}") == "{a}");
  CHECK(client("EVAL_RO", "return redis.call('HLEN', KEYS[1])", 1, "h:{a}") == 1);
  CHECK(client("EVAL", "return {err = 'MOVED 1 here'}", 1, "h:{a}").is_error("MOVED 1 here"));
  CHECK(client("EVALSHA", std::string(40, '0'), 1, "h:{a}").is_error("NOSCRIPT"));
  CHECK(client("EVAL", "return 1", 2, "h:{a}", "p:{a}").contains("pages"));

  SlotMove move = cluster.begin_move(cluster.slot_of("a"), cluster.other_than(cluster.owner("a")));
  move.move_all_keys();
  CHECK(client("EVALSHA", sha, 1, "h:{a}", "asked") == 1);
  move.finish();

  int fields = 0;
  wait_until("the scripts have made it big",
             [&] { return client("EVALSHA", sha, 1, "h:{a}", fields++) != 1; });
  for (const Command& call : {command("EVAL", "redis.call('SET', KEYS[1], 1)"), command("EVALSHA", sha),
                              command("FCALL", "f"), command("EVAL_RO", "return 1")}) {
    const Reply reply = client(call, 2, "{a}", "h:{a}");
    CHECK(reply.is_error("ERR keyfan refuses " + call[0]));
    CHECK(reply.contains("carts"));
  }
  CHECK(client("EXISTS", "{a}") == 0);
  CHECK(client("HLEN", "h:{a}") == fields + 1);
  proxy.wait_for_log("has split it");
  client("DEL", "h:{a}");
  CHECK(client("EVALSHA", sha, 1, "h:{a}", "f") == 1);

  cluster.on_primaries("ACL", "SETUSER", "default", "-watch");
  CHECK(client("EVALSHA", sha, 1, "h:{a}", "unguarded").is_error("NOPERM"));
  CHECK(client("HLEN", "h:{a}") == 1);
}

TEST_CASE_METHOD(Strings, "while_plain: no script loses a count or meets a descriptor") {
  const Keyfan other{cluster, rules};
  on_four_clients(other, [](Client& own, int /*number*/) {
    for (int i = 0; i < 100; ++i) own("EVAL", "return redis.call('INCR', KEYS[1])", 1, "s:n").integer();
  });
  CHECK(client("GET", "s:n") == "400");

  // The key splits after the first look has found it plain, and before the transaction.
  REQUIRE(client("SET", "s:k", std::string(100, 'x')) == "OK");
  const std::string descriptor = cluster.direct("XREVRANGE", "s:k", "+", "-")[0][1][1].text;
  Redis& node = cluster.owner("s:k");
  const std::string script = "return redis.call('DEL', KEYS[1])";
  node.must("DEL", "s:k");
  REQUIRE(client("EVAL", script, 1, "s:k") == 0);
  node.must("CONFIG", "RESETSTAT");
  node.must("CLIENT", "PAUSE", 60000, "WRITE");
  client.send("EVAL", script, 1, "s:k");
  wait_until("the look waits", [&] { return node.calls("unwatch") == 1; });
  proxy.freeze();
  node.must("CLIENT", "UNPAUSE");
  wait_until("the look has run", [&] { return node.stat("blocked_clients") == 0; });
  node.must("XADD", "s:k", "*", "keyfan:descriptor", descriptor);
  proxy.thaw();
  CHECK(client.read().is_error("ERR keyfan refuses EVAL"));
  CHECK(node.calls("watch") == 3);
  CHECK(client("GET", "s:k") == std::string(100, 'x'));
}

TEST_CASE_METHOD(Strings, "eviction: parts have a TTL only while their key has one") {
  limit_memory("volatile-lru", 1 << 30);
  const std::string value(400, 'x');
  client("SET", "s:k", value);
  CHECK(parts_with_ttl() == 0);
  CHECK(client("EXPIRE", "s:k", 1000) == 1);
  CHECK(parts_with_ttl() == 10);
  CHECK(cluster.direct("TTL", parts().front()).integer() > 1'000'000'000);
  client("APPEND", "s:k", value);
  CHECK(parts_with_ttl() == 20);
  CHECK(client("PERSIST", "s:k") == 1);
  CHECK(parts_with_ttl() == 0);
  CHECK(client("GETEX", "s:k", "EX", 1000) == value + value);
  CHECK(parts_with_ttl() == 20);
  client("SET", "s:k", value, "KEEPTTL");
  CHECK(parts_with_ttl() == 10);
  CHECK(client("GETEX", "s:k", "PERSIST") == value);
  CHECK(parts_with_ttl() == 0);

  Keyfan other{cluster, rules};
  for (int round = 0; round < 20; ++round) {
    on_four_clients(other, [](Client& own, int number) {
      (number == 0 ? own("EXPIRE", "s:k", 1000) : own("PERSIST", "s:k")).integer();
    });
    if (client("TTL", "s:k") == -1) CHECK(parts_with_ttl() == 0);
    client("PERSIST", "s:k");
  }

  // A proxy dies while one node has yet to take its parts' TTLs.
  client("EXPIRE", "s:k", 1000);
  Redis& home = cluster.owner("s:k");
  Redis& slow = cluster.other_than(home);
  Client doomed = other.client();
  slow.freeze();
  doomed.send("PERSIST", "s:k");
  wait_until("it has begun",
             [&] { return home("XREVRANGE", "s:k", "+", "-")[0][1][1].contains("aborting"); });
  other.kill();
  CHECK(home("TTL", "s:k").integer() > 0);
  slow.thaw();
  CHECK(client("GET", "s:k") == value);
  wait_until("the janitor has given the TTLs back", [&] { return parts_with_ttl() == 10; });

  client("DEL", "s:k");
  CHECK(parts_with_ttl("set") == 0);
  split_hash("h:k");
  client("EXPIRE", "h:k", 1000);
  CHECK(parts_with_ttl("hash") == 0);
  split_hash("e:k");
  client("EXPIRE", "e:k", 1000);
  CHECK(parts_with_ttl("hash") == 4);
  client("PERSIST", "e:k");
  CHECK(parts_with_ttl("hash") == 0);
}

TEST_CASE_METHOD(Strings, "eviction: a string is whole or a miss, and what may not go stays") {
  const std::string policy = GENERATE("volatile-lru", "allkeys-lru");
  const bool any_key = policy == "allkeys-lru";
  limit_memory(policy, 4 << 20);
  fill_hash("h:k");
  if (any_key) proxy.wait_for_log("splits no key");
  if (any_key) CHECK(cluster.direct("TYPE", "h:k") == "hash");
  REQUIRE(client("SET", "p:kept", page) == "OK");

  constexpr int count = 40;
  for (int i = 0; i < count; ++i) {
    const Reply reply = client("SET", "p:" + std::to_string(i), page, "EX", 10000);
    // Under allkeys-lru, Redis may evict the index entry of the very value that is being written.
    CHECK((reply == "OK" || (any_key && reply.is_error("TRYAGAIN"))));
  }
  CHECK(cluster.stat("evicted_keys") > 0);
  int misses = 0;
  for (int i = 0; i < count; ++i) {
    const std::string key = "p:" + std::to_string(i);
    const Reply reply = client("GET", key);
    CHECK((reply == page || (reply == nil && client("EXISTS", key) == 0)));
    misses += reply == nil ? 1 : 0;
  }
  CHECK(misses > 0);
  if (any_key) return;
  CHECK(client("GET", "p:kept") == page);
  CHECK(client("HLEN", "h:k") == 40);
}

TEST_CASE_METHOD(Strings, "eviction: a full cluster refuses writes whole, and DEL frees a key") {
  REQUIRE(client("SET", "p:k", page) == "OK");
  REQUIRE(client("SET", "s:plain", "v") == "OK");
  split_hash("h:k");

  // One node takes none of the new value; the others must not keep their share.
  cluster.other_than(cluster.owner("p:k")).must("CONFIG", "SET", "maxmemory", 1);
  CHECK(client("SET", "p:k", std::string(page.size(), 'n')).is_error("OOM"));
  CHECK(parts().size() == 10);

  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  for (const Command& write :
       {command("SET", "p:k", "short"), command("SET", "p:new", page), command("SETBIT", "p:k", 0, 1),
        command("SETRANGE", "p:k", 5, "x"), command("APPEND", "p:k", "x"), command("HSET", "h:k", "new", 1),
        command("SET", "h:k", "v"), command("SETRANGE", "s:plain", 500, "x"),
        command("EVAL", "return redis.call('SET', KEYS[1], 1)", 1, "s:new")}) {
    INFO(write[0] << ' ' << write[1]);
    const Reply reply = client(write);
    INFO(reply);
    CHECK(reply.is_error("OOM"));
  }
  CHECK(client("MGET", "p:k", "p:new", "s:plain", "s:new") == array(page, nil, "v", nil));
  CHECK(client("HLEN", "h:k") == 40);
  CHECK(client("DEL", "p:k", "h:k", "s:plain") == 3);
  CHECK(parts("hash").empty());
  for (const std::string& name : parts()) CHECK(cluster.direct("GET", name) == "fence");
}

}  // namespace
}  // namespace keyfan::test
