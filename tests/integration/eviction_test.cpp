// Clusters that evict keys, or are full.

#include <algorithm>
#include <atomic>
#include <catch2/catch.hpp>

#include "support/crowd.hpp"
#include "support/stored_parts.hpp"

namespace keyfan::test {
namespace {

// A part of `s:*` holds 40 bytes of the string, and one of `p:*` 65,512.
constexpr std::string_view rules = R"(
cluster:
  timeout: 20s
rules:
  - {name: pages, match: 'p:*', strategy: chunked_string}
  - {name: small, match: 's:*', strategy: chunked_string, part_size: 64, scripts: while_plain}
  - {name: hash, match: 'hash:*', strategy: bucketed_hash, split_at: 5, buckets: 4}
  - {name: set, match: 'set:*', strategy: bucketed_set, split_at: 5, buckets: 4}
  - {name: zset, match: 'zset:*', strategy: bucketed_zset, split_at: 5, buckets: 4}
  - {name: cache-hash, match: 'cache-hash:*', strategy: bucketed_hash, split_at: 5, buckets: 4, evictable: true}
  - {name: cache-set, match: 'cache-set:*', strategy: bucketed_set, split_at: 5, buckets: 4, evictable: true}
  - {name: cache-zset, match: 'cache-zset:*', strategy: bucketed_zset, split_at: 5, buckets: 4, evictable: true}
)";
const std::string page(std::size_t{10} * 65512, 'p');
constexpr int elements = 40;
constexpr int reads = 50;

struct Type {
  /// Adds the element, with itself as its value or score.
  [[nodiscard]] Command adding(const std::string& key, int element) const {
    return name == "set" ? command(add, key, element) : command(add, key, element, element);
  }

  std::string name;
  std::string add;
  std::string remove;
  std::string size;
};
const std::vector<Type> types{
    {"hash", "HSET", "HDEL", "HLEN"}, {"set", "SADD", "SREM", "SCARD"}, {"zset", "ZADD", "ZREM", "ZCARD"}};

struct Evicting {
  std::ptrdiff_t parts_with_ttl(std::string_view type = "string") {
    return std::ranges::count_if(stored_parts(cluster, type), [&](const std::string& name) {
      return cluster.direct("TTL", name).integer() > 0;
    });
  }
  void fill(const Type& type, const std::string& key) {
    for (int i = 0; i < elements; ++i) client(type.adding(key, i)).integer();
  }
  void split(const Type& type, const std::string& key) {
    const std::size_t before = stored_parts(cluster, type.name).size();
    wait_until(key + " is split", [&] {
      fill(type, key);
      const Reply entries = cluster.direct("XREVRANGE", key, "+", "-");
      return !entries.is_error() && entries[0][1][1].contains("1 stable") &&
             entries[0][1][1].contains("/0-3/") && stored_parts(cluster, type.name).size() == before + 4;
    });
  }
  /// Lets each node grow by so many bytes.
  void limit_memory(std::string_view policy, std::int64_t room) {
    for (Redis* node : cluster.primaries())
      node->must("CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", node->stat("used_memory") + room);
  }
  /// How often the proxy reads a descriptor for `reads` of them in turn.
  std::int64_t looks_for(const Command& read) {
    const std::int64_t before = cluster.calls("pexpiretime");
    for (int i = 0; i < reads; ++i) client(read);
    return cluster.calls("pexpiretime") - before;
  }
  void await_pressure(const std::string& read, const std::string& key) {
    wait_until("the proxy knows that memory is short", [&] { return looks_for({read, key}) >= reads; });
  }
  /// Writes expiring keys until Redis has evicted one of these.
  void press_out(const std::vector<std::string>& names) {
    const std::string filler(50'000, 'f');
    wait_until("Redis has evicted one", [&] {
      for (int i = 0; i < 20; ++i) client("SET", "filler:" + std::to_string(fillers++), filler, "EX", 10000);
      return std::ranges::any_of(
          names, [&](const std::string& name) { return cluster.direct("EXISTS", name) == 0; });
    });
  }

  Cluster cluster;
  Keyfan proxy{cluster, rules};
  Client client = proxy.client();
  int fillers = 0;
};

TEST_CASE_METHOD(Evicting, "eviction: parts have a TTL only while their key has one") {
  limit_memory("volatile-lru", 1 << 30);
  const std::string value(400, 'x');
  client("SET", "s:k", value);
  CHECK(parts_with_ttl() == 0);
  CHECK(client("EXPIRE", "s:k", 1000) == 1);
  CHECK(parts_with_ttl() == 10);
  CHECK(cluster.direct("TTL", stored_parts(cluster).front()).integer() > 1'000'000'000);
  client("APPEND", "s:k", value);
  CHECK(parts_with_ttl() == 20);
  CHECK(client("PERSIST", "s:k") == 1);
  CHECK(parts_with_ttl() == 0);
  CHECK(client("GETEX", "s:k", "EX", 1000) == value + value);
  CHECK(parts_with_ttl() == 20);
  client("SET", "s:k", value.substr(1), "KEEPTTL");
  client("APPEND", "s:k", "x");
  CHECK(parts_with_ttl() == 10);
  CHECK(client("GETEX", "s:k", "PERSIST") == value);
  CHECK(parts_with_ttl() == 0);

  Keyfan other{cluster, rules};
  for (int round = 0; round < 20; ++round) {
    on_clients(4, proxy, other, [](Client& own, int number) {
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
  for (const std::string& name : cluster.keys("keyfan:[0-9]*")) CHECK(cluster.direct("TTL", name) == -1);
}

TEST_CASE_METHOD(Evicting, "eviction: buckets have a TTL only where the rule says evictable") {
  limit_memory("volatile-lru", 1 << 30);
  for (const Type& type : types) {
    CAPTURE(type.name);
    split(type, type.name + ":k");
    client("EXPIRE", type.name + ":k", 1000);
    CHECK(parts_with_ttl(type.name) == 0);
    const std::string key = "cache-" + type.name + ":k";
    split(type, key);
    CHECK(parts_with_ttl(type.name) == 0);
    client("EXPIRE", key, 1000);
    CHECK(parts_with_ttl(type.name) == 4);
    client("PERSIST", key);
    CHECK(parts_with_ttl(type.name) == 0);
  }
}

TEST_CASE_METHOD(Evicting, "eviction: a string is whole or a miss, and what may not go stays") {
  const std::string policy = GENERATE("volatile-lru", "allkeys-lru");
  const bool any_key = policy == "allkeys-lru";
  limit_memory(policy, 4 << 20);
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
  if (!any_key) CHECK(client("GET", "p:kept") == page);
}

TEST_CASE_METHOD(Evicting, "eviction: under allkeys-lru only an evictable rule splits a collection") {
  limit_memory("allkeys-lru", 1 << 30);
  for (const Type& type : types) {
    CAPTURE(type.name);
    const std::string key = type.name + ":k";
    fill(type, key);
    proxy.wait_for_log("rule \"" + type.name + "\" splits no key");
    CHECK(cluster.direct("TYPE", key) == type.name);
    split(type, "cache-" + key);
  }
  CHECK(client("SUNIONSTORE", "set:stored", "cache-set:k") == elements);
  CHECK(cluster.direct("TYPE", "set:stored") == "set");
  CHECK(client("ZUNIONSTORE", "zset:stored", 1, "cache-zset:k") == elements);
  CHECK(cluster.direct("TYPE", "zset:stored") == "zset");
}

TEST_CASE_METHOD(Evicting, "eviction: a collection is whole or gone, unless its rule says evictable") {
  const std::string policy = GENERATE("volatile-lru", "allkeys-lru");
  const bool any_key = policy == "allkeys-lru";
  limit_memory(policy, 1 << 30);
  std::vector<std::vector<std::string>> buckets;
  for (const Type& type : types) {
    split(type, "cache-" + type.name + ":k");
    client("EXPIRE", "cache-" + type.name + ":k", 10000);
    buckets.push_back(stored_parts(cluster, type.name));
    for (const std::string& key : {type.name + ":kept", type.name + ":expiring"})
      any_key ? fill(type, key) : split(type, key);
    client("EXPIRE", type.name + ":expiring", 10000);
  }
  limit_memory(policy, 2 << 20);
  await_pressure("HLEN", "cache-hash:k");
  for (const auto& names : buckets) press_out(names);
  CHECK(cluster.stat("evicted_keys") > 0);
  limit_memory(policy, 1 << 30);

  for (const Type& type : types) {
    CAPTURE(policy, type.name);
    const std::int64_t kept = client(type.size, type.name + ":kept").integer();
    CHECK((kept == elements || (any_key && kept == 0)));
    CHECK(client(type.size, type.name + ":expiring").integer() % elements == 0);
    const std::string cache = "cache-" + type.name + ":k";
    CHECK(client(type.size, cache).integer() < elements);
    fill(type, cache);
    CHECK(client(type.size, cache) == elements);
  }
}

TEST_CASE_METHOD(Evicting, "eviction: no command goes to the parts of a key whose descriptor is gone") {
  const Type& hashes = types[0];
  split(hashes, "hash:k");
  CHECK(looks_for(command("HLEN", "hash:k")) < reads);
  limit_memory("volatile-ttl", 64 << 20);
  await_pressure("HLEN", "hash:k");

  const Keyfan other{cluster, rules};
  CHECK(client("HGET", "hash:k", 1) == "1");
  CHECK(other.client()("EXPIRE", "hash:k", 10000) == 1);
  cluster.direct("DEL", "hash:k");  // As Redis evicts it.
  CHECK(other.client()("HSET", "hash:k", 1, "new") == 1);
  CHECK(client("HSET", "hash:k", 2, "new") == 1);
  CHECK(client("HGET", "hash:k", 1) == "new");
  CHECK(other.client()("HLEN", "hash:k") == 2);
}

TEST_CASE_METHOD(Evicting, "eviction: a full cluster serves a crowd's pops to a sorted set's end") {
  constexpr int clients = 8;
  for (int round = 0; round < 10; ++round) {
    cluster.on_primaries("CONFIG", "SET", "maxmemory", 0);
    const std::string key = "zset:" + std::to_string(round);
    split(types[2], key);
    cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
    std::atomic<std::size_t> words = 0;
    std::atomic<int> errors = 0;
    on_clients(clients, proxy, proxy, [&](Client& own, int /*number*/) {
      for (int i = 0; i < elements / clients + 2; ++i) {
        const Reply reply = own("ZPOPMIN", key);
        errors += reply.is_error() ? 1 : 0;
        words += reply.is_error() ? 0 : reply.strings().size();
      }
    });
    CHECK(errors == 0);
    CHECK(words == 2 * elements);
  }
}

TEST_CASE_METHOD(Evicting, "eviction: a full cluster refuses writes whole, and DEL frees a key") {
  REQUIRE(client("SET", "p:k", page) == "OK");
  REQUIRE(client("SET", "p:taken", page) == "OK");
  REQUIRE(client("SET", "s:plain", "v") == "OK");
  for (const Type& type : types) split(type, type.name + ":k");

  // One node takes none of a new value; the others must not keep their share.
  cluster.other_than(cluster.owner("p:k")).must("CONFIG", "SET", "maxmemory", 1);
  CHECK(client("SET", "p:k", std::string(page.size(), 'n')).is_error("OOM"));
  CHECK(client("APPEND", "p:new", page).is_error("OOM"));
  CHECK(stored_parts(cluster).size() == 20);

  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  std::vector<Command> writes{command("SET", "p:k", "short"),
                              command("SET", "p:new", page),
                              command("GETSET", "p:k", page),
                              command("SETBIT", "p:k", 0, 1),
                              command("SETRANGE", "p:k", 5, "x"),
                              command("APPEND", "p:k", "x"),
                              command("SET", "hash:k", "v"),
                              command("SETRANGE", "s:plain", 500, "x"),
                              command("EVAL", "return redis.call('SET', KEYS[1], 1)", 1, "s:new")};
  for (const Type& type : types) writes.push_back(type.adding(type.name + ":k", elements));
  for (const Command& write : writes) {
    const Reply reply = client(write);
    CAPTURE(write[0], write[1], reply);
    CHECK(reply.is_error("OOM"));
  }
  // The APPEND has given up its lock.
  CHECK(cluster.direct("XREVRANGE", "p:k", "+", "-")[0][1][1].contains(":0 revision="));
  CHECK(client("MGET", "p:k", "p:new", "s:plain", "s:new") == array(page, nil, "v", nil));

  for (const Type& type : types) {
    const std::string key = type.name + ":k";
    CHECK(client(type.size, key) == elements);
    CHECK(client(type.remove, key, 0) == 1);
    CHECK(client("EXPIRE", key, 1000) == 1);
    CHECK(client("DEL", key) == 1);
    CHECK(stored_parts(cluster, type.name) == std::vector<std::string>{});
  }
  CHECK(client("GETDEL", "p:taken") == page);
  CHECK(client("DEL", "p:k", "s:plain") == 2);
  CHECK(stored_parts(cluster).empty());
}

}  // namespace
}  // namespace keyfan::test
