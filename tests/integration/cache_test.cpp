#include "cache/cache.hpp"

#include <catch2/catch.hpp>
#include <thread>

#include "support/crowd.hpp"

namespace keyfan::test {
namespace {

/// So long that no test passes because a reply has aged.
const std::string cached = "rules: [{name: hot, match: 'k:*', cache: {ttl: 1h}}]\n";

std::int64_t figure(Client& client, const std::string& name) {
  const std::string text = client("INFO", "stats").text;
  const std::string field = "keyfan_cache_" + name + ":";
  return std::stoll(text.substr(text.find(field) + field.size()));
}

/// Returns once the read is served from the cache, with its reply.
Reply warm(Client& client, const Command& read) {
  Reply reply;
  wait_until(to_string(client(read)) + " is cached", [&] {
    const std::int64_t before = figure(client, "hits");
    reply = client(read);
    return figure(client, "hits") > before;
  });
  return reply;
}

void shows(Client& client, const Command& read, const Reply& expected) {
  wait_until(read[1] + " shows " + to_string(expected), [&] { return client(read) == expected; });
}

/// One thread's cache before a real cluster, whose replies a test can hold back.
class SlowLink final : public cluster::Sender {
 public:
  explicit SlowLink(Cluster& cluster) : settings_{.seeds = {{"127.0.0.1", cluster.node(0).port()}}} {
    engine_.use(std::make_shared<const RuleSet>(
        std::vector<LiveRule>{},
        std::vector{config::Rule{.name = "hot", .match = {"other:*"}, .cache = config::Cache{}}}));
    tracker_.follow(engine_.rules());
    run_until([&] { return tracker_.hears_all(loop_.now()) && !topology().primaries().empty(); });
  }

  void submit(cluster::Request& request) override { router_.submit(relays_.emplace_back(request)); }
  [[nodiscard]] const cluster::Topology& topology() const override { return router_.topology(); }
  [[nodiscard]] io::Clock& clock() const override { return router_.clock(); }
  [[nodiscard]] io::Duration timeout() const override { return router_.timeout(); }

  /// Starts a GET of `k`, which is not tracked, and returns once Redis has answered all that it sent.
  void get(std::string& reply) {
    tasks_.spawn(read(reply));
    run_until([&] {
      return std::ranges::none_of(relays_, [](const Relay& relay) { return relay.reply.empty(); });
    });
  }
  /// The latest first.
  void deliver() {
    for (; !relays_.empty(); relays_.pop_back()) relays_.back().original.finish(relays_.back().reply);
  }

  cache::Changes writes;

 private:
  struct Relay final : cluster::Request {
    explicit Relay(cluster::Request& request) : original(request) {
      wire = request.wire;
      slot = request.slot;
      line = request.line;
      preamble = request.preamble;
      node = request.node;
    }
    void finish(io::Bytes answer) override { reply = std::move(answer); }
    cluster::Request& original;
    io::Bytes reply;
  };

  void run_until(const std::function<bool()>& condition) {
    wait_until("the link gets there", [&] {
      loop_.after(2ms, [this] { loop_.stop(); });
      loop_.run();
      return condition() && tracker_.hears_all(loop_.now() + 500ms);
    });
  }
  io::Task<> read(std::string& reply) {
    static constexpr std::array<std::string_view, 2> words{"GET", "k"};
    static constexpr cluster::KeyPosition key{1, false};
    const io::Bytes request = resp::request(words);
    engine_.recent = loop_.now();
    const io::Bytes* hit = cache_.find(request.view(), resp::Protocol::resp2);
    static const CommandSpec info{{.name = "get"}};
    const Call call{&info, words, {&key, 1}};
    io::Task<io::Bytes> reading = hit != nullptr ? io::ready(*hit) : cache_.read(call, request, 1h);
    const io::Bytes answer = co_await std::move(reading);
    reply = answer.view();
    co_return {};
  }

  io::Loop loop_;
  config::ClusterSettings settings_;
  cluster::Router router_{loop_, settings_};
  parts::Recalls recalls_;
  Engine engine_{*this, recalls_, 1, [](std::string_view) {}};
  cache::Tracker tracker_{loop_, settings_};
  cache::Cache cache_{engine_, {writes, tracker_}, std::make_shared<cache::ReplyPool>(1 << 20, 1)};
  std::list<Relay> relays_;
  io::Scope tasks_;
};

TEST_CASE("cache: readers share a fill, but not one that a write has overtaken") {
  Cluster cluster({.primaries = 1});
  cluster.direct("SET", "k", "old");
  SlowLink link(cluster);
  std::array<std::string, 5> replies;
  link.get(replies[0]);
  link.get(replies[1]);
  CHECK(cluster.calls("get") == 1);

  cluster.direct("SET", "k", "new");
  link.writes.note("k");
  link.get(replies[2]);
  link.get(replies[3]);
  link.deliver();  // The old value arrives last.
  link.get(replies[4]);
  const std::string before = resp::bulk("old");
  const std::string after = resp::bulk("new");
  CHECK(replies == std::array{before, before, after, after, after});
  CHECK(cluster.calls("get") == 2);
}

TEST_CASE("cache: what is served from it, and what never is") {
  Cluster cluster;
  const Keyfan proxy(
      cluster,
      "threads: 1\nrules: [{name: not, match: 'k:not'}, {name: hot, match: 'k:*', cache: {ttl: 1h}},"
      "{name: brief, match: brief, cache: {ttl: 50ms}}]");
  Client client = proxy.client();
  Client modern = proxy.client(3);
  cluster.direct("HSET", "k:h", "f", "v");
  cluster.direct("SET", "k:a", "a");
  CHECK(warm(client, {"HGETALL", "k:h"}).type == Reply::Type::array);
  CHECK(warm(modern, {"HGETALL", "k:h"}).type == Reply::Type::map);

  warm(client, {"GET", "k:a"});
  for (const Reply& reply : client.pipeline(std::vector(500, command("HGET", "k:h", "f"))))
    REQUIRE(reply == "v");
  CHECK(cluster.calls("hget") < 10);
  client("SET", "plain", "p");
  CHECK(warm(client, {"MGET", "k:a", "plain", "k:h", "k:none", "k:a"}) == array("a", "p", nil, nil, "a"));
  CHECK(warm(client, {"EXISTS", "k:a", "plain", "k:none", "k:a"}) == 3);

  const std::int64_t hits = figure(client, "hits");
  for (const Command& read : std::vector<Command>{{"HRANDFIELD", "k:h"},
                                                  {"PTTL", "k:h"},
                                                  {"HSCAN", "k:h", "0"},
                                                  {"OBJECT", "IDLETIME", "k:h"},
                                                  {"GET", "k:h"},
                                                  {"GET", "k:not"}}) {
    for (int i = 0; i < 3; ++i) client(read);
  }
  // Within one slot these are atomic.
  for (int i = 0; i < 3; ++i) client.pipeline({{"MGET", "k:a", "{k:a}b"}, {"EXISTS", "k:a", "{k:a}b"}});
  client("WATCH", "k:a");
  CHECK(client("GET", "k:a") == "a");
  CHECK(client("MGET", "k:a", "k:a") == array("a", "a"));
  CHECK(client.pipeline({{"MULTI"}, {"GET", "k:a"}, {"EXEC"}})[2] == array("a"));
  client("GET", "brief");
  std::this_thread::sleep_for(51ms);
  client("GET", "brief");
  CHECK(figure(client, "hits") == hits);
}

TEST_CASE("cache: a write by any route shows at once on every thread") {
  // Tracking would hide a write that the proxy fails to count. This node accepts it, and then reports
  // nothing.
  Cluster cluster({.primaries = 1,
                   .options = {"--rename-command", "CLIENT", "", "--rename-command", "GEOHASH", "CLIENT"}});
  const Keyfan proxy(cluster,
                     "threads: 3\ntransactions: relaxed\n"
                     "rules: [{name: hot, match: 'k:*', cache: {ttl: 1h}},"
                     "{name: attrs, match: 'u.*-*', strategy: grouped_strings, cache: {ttl: 1h}},"
                     "{name: objects, match: 'u.*', cache: {ttl: 1h}}]");
  Client writer = proxy.client();
  std::vector<Client> readers;
  readers.reserve(3);
  for (int i = 0; i < 3; ++i) readers.push_back(proxy.client());

  warm(writer, {"GET", "k:unheard"});
  cluster.direct("SET", "k:unheard", "v");

  struct Case {
    std::vector<Command> writes;
    Command read;
  };
  const Command get{"GET", "k:{t}"};
  const Command list{"LRANGE", "k:{t}l", "0", "-1"};
  const std::vector<Case> cases{
      {{{"SET", "k:{t}", "1"}}, get},
      {{{"MSET", "k:{t}", "2", "k:far", "2"}}, get},
      {{{"MSET", "{t}x", "3", "k:{t}", "4"}}, get},
      {{{"RENAME", "{t}x", "k:{t}"}}, get},
      {{{"DEL", "k:far", "k:{t}"}}, {"MGET", "k:far", "k:{t}"}},
      {{{"MULTI"}, {"INCR", "k:{t}"}, {"EXEC"}}, get},
      {{{"MULTI"}, {"INCR", "k:{t}"}, {"INCR", "far"}, {"EXEC"}}, get},
      {{{"BITOP", "NOT", "k:{t}", "far"}}, get},
      {{{"EVAL", "redis.call('SET', KEYS[1], 5)", "1", "k:{t}"}}, get},
      {{{"EVAL", "redis.call('INCR', 'k:{t}') return redis.error_reply('late')", "1", "{t}x"}}, get},
      {{{"MULTI"}, {"EVAL", "redis.call('INCR', 'k:{t}')", "1", "{t}x"}, {"EXEC"}}, get},
      {{{"GETDEL", "k:{t}"}}, get},
      {{{"RPUSH", "{t}l", "1", "2"}, {"SORT", "{t}l", "STORE", "k:{t}l"}}, list},
      {{{"BLMOVE", "{t}l", "k:{t}l", "LEFT", "LEFT", "0"}}, list},
      {{{"BLPOP", "{t}none", "k:{t}l", "0"}}, list},
      {{{"SADD", "set", "m"}, {"SUNIONSTORE", "k:s", "set"}}, {"SCARD", "k:s"}},
      {{{"SET", "u.ann-age", "1"}}, {"HGETALL", "u.ann"}},
      {{{"HSET", "u.ann", "age", "2"}}, {"GET", "u.ann-age"}},
      {{{"MSET", "u.ann-age", "3", "far", "1"}}, {"HGETALL", "u.ann"}},
      {{{"DEL", "u.ann"}}, {"GET", "u.ann-age"}},
      {{{"FLUSHALL"}}, list},
  };
  for (const auto& [writes, read] : cases) {
    INFO(writes.back()[0] << " after " << writes[0][0]);
    if (writes[0][0] == "BLPOP") CHECK(writer("GET", "k:unheard") == nil);
    for (Client& reader : readers) warm(reader, read);
    const Reply before = readers[0](read);
    std::vector<Command> pipeline = writes;
    pipeline.push_back(read);
    const Reply after = writer.pipeline(pipeline).back();
    CHECK_FALSE(after == before);
    for (Client& reader : readers) CHECK(reader(read) == after);
  }

  on_clients(6, proxy, proxy, [](Client& client, int /*number*/) {
    for (int i = 0; i < 300; ++i) {
      const auto replies = client.pipeline({{"GET", "k:n"}, {"INCR", "k:n"}, {"GET", "k:n"}});
      insist(replies[0].is_nil() || std::stoll(replies[0].text) < replies[1].integer(), replies[0]);
      insist(std::stoll(replies[2].text) >= replies[1].integer(), replies[2]);
    }
  });
}

TEST_CASE("cache: under every strategy, other writers show and no reply outlives its key") {
  Cluster cluster;
  const std::string rules =
      "rules: [{name: a, match: ['plain:*', 'plain:a*'], cache: &c {ttl: 1h}},"
      "{name: b, match: 'hash:*', strategy: bucketed_hash, split_at: 0, buckets: 7, cache: *c},"
      "{name: c, match: 'list:*', strategy: segmented_list, split_at: 0, segment: 2, cache: *c},"
      "{name: d, match: 'text:*', strategy: chunked_string, part_size: 64, cache: *c},"
      "{name: e, match: 'pack:*', strategy: packed_strings, expected_keys: 1000, cache: *c},"
      "{name: f, match: ['u.*-*', 'hash2:*-*'], strategy: grouped_strings, cache: *c},"
      "{name: g, match: 'copy:*', strategy: replicated, cache: *c},"
      "{name: i, match: 'bits:*', strategy: sharded_bitmap, part_size: 64, cache: *c},"
      "{name: j, match: 'rank:*', strategy: bucketed_zset, split_at: 0, buckets: 7, cache: *c},"
      "{name: h, match: 'hash2:*', strategy: bucketed_hash, split_at: 0, buckets: 7}]";
  const Keyfan proxy(cluster, rules);
  const Keyfan other(cluster, rules);
  Client reader = proxy.client();
  Client writer = other.client();

  struct Case {
    Command create;
    Command change;
    Command read;
    bool splits = false;
  };
  const std::vector<Case> cases{
      {{"SET", "plain:1", "a"}, {"APPEND", "plain:1", "b"}, {"GET", "plain:1"}},
      {{"HSET", "hash:1", "f", "a"}, {"HSET", "hash:1", "f", "b"}, {"HGET", "hash:1", "f"}, true},
      {{"RPUSH", "list:1", "1", "2", "3", "4", "5", "6", "7", "8", "9"},
       {"LSET", "list:1", "4", "b"},
       {"LINDEX", "list:1", "4"},
       true},
      {{"SET", "text:1", std::string(200, 'a')}, {"SETRANGE", "text:1", "150", "b"}, {"GET", "text:1"}, true},
      {{"RPUSH", "list:2", "1", "2", "3", "4", "5", "6", "7", "8", "9"},
       {"LSET", "list:2", "-1", "b"},
       {"LINDEX", "list:2", "-1"},
       true},
      {{"SETBIT", "bits:1", "9000", "1"}, {"SETBIT", "bits:1", "5", "1"}, {"GET", "bits:1"}, true},
      {{"ZADD", "rank:1", "1", "m"}, {"ZINCRBY", "rank:1", "1", "m"}, {"ZSCORE", "rank:1", "m"}, true},
      {{"SET", "pack:1", "a"}, {"SET", "pack:1", "b"}, {"GET", "pack:1"}},
      {{"HSET", "u.ann", "age", "1"}, {"INCR", "u.ann-age"}, {"GET", "u.ann-age"}},
      {{"HSET", "hash2:1", "f", "a"}, {"HSET", "hash2:1", "f", "b"}, {"GET", "hash2:1-f"}, true},
      {{"SET", "copy:1", "a"}, {"SET", "copy:1", "b"}, {"GET", "copy:1"}},
  };
  for (const Case& row : cases) {
    const std::string& key = row.create[1];
    INFO(key);
    writer(row.create);
    if (row.splits) wait_until("it is split", [&] { return cluster.direct("TYPE", key) == "stream"; });
    const Reply before = warm(reader, row.read);
    writer(row.change);
    const Reply after = writer(row.read);
    CHECK_FALSE(after == before);
    shows(reader, row.read, after);
  }

  // Redis would otherwise announce the expiry.
  cluster.on_primaries("DEBUG", "SET-ACTIVE-EXPIRE", 0);
  for (const Case& row : cases) CHECK(reader("PEXPIRE", row.create[1], 600) == 1);
  const auto expiry = std::chrono::steady_clock::now() + 602ms;
  for (const Case& row : cases) {
    for (int i = 0; i < 3; ++i) reader(row.read);
  }
  std::this_thread::sleep_until(expiry);
  for (const Case& row : cases) {
    INFO(row.read[1]);
    CHECK(reader(row.read) == nil);
  }

  writer("SET", "plain:1", "a");
  shows(reader, {"GET", "plain:1"}, writer("GET", "plain:1"));
  warm(reader, {"GET", "plain:1"});
  cluster.owner("plain:1").must("FLUSHALL");
  wait_until("the flush shows", [&] { return reader("GET", "plain:1") == nil; });
}

TEST_CASE("cache: a node that cannot be heard has no key served from it") {
  Cluster cluster;
  const Keyfan proxy(cluster, cached + "cluster:\n  timeout: 1s\n");
  Client client = proxy.client();
  Redis& node = cluster.other_than(cluster.owner("keyfan:record"));
  const Command get{"GET", cluster.key_on(node, "k:")};
  const Command elsewhere{"GET", cluster.key_on(cluster.other_than(node), "k:")};
  const auto follows = [&](const std::string& value) {
    cluster.direct("SET", get[1], value);
    wait_until(value + " shows", [&] { return client(get) == value; });
  };
  warm(client, get);

  node.must("ACL", "SETUSER", "default", "-client|tracking");
  node.must("CLIENT", "KILL", "TYPE", "normal");
  proxy.wait_for_log("answers CLIENT TRACKING with");
  for (const std::string value : {"1", "2", "3"}) {
    node.must("SET", get[1], value);
    CHECK(client(get) == value);
  }
  warm(client, elsewhere);
  node.must("ACL", "SETUSER", "default", "+@all");
  CHECK(warm(client, get) == "3");
  follows("tracked again");

  warm(client, get);
  node.freeze();
  wait_until("the frozen node's key fails", [&] { return client(get).is_error(); });
  node.thaw();
  follows("thawed");

  warm(client, get);
  SlotMove move = cluster.begin_move(cluster.slot_of(get[1]), cluster.other_than(node));
  move.move_all_keys();
  warm(client, get);
  move.target.client().pipeline({{"ASKING"}, {"SET", get[1], "moving"}});
  wait_until("a write on the importing node shows", [&] { return client(get) == "moving"; });
  move.finish();
  cluster.wait_until_settled();
  warm(client, get);
  follows("moved");
}

TEST_CASE("cache: it follows a failover") {
  Cluster cluster({.replicas_each = 1, .options = {"--cluster-node-timeout", "1000"}});
  const Keyfan proxy(cluster, cached);
  Client client = proxy.client();
  Redis& primary = cluster.owner("k:a");
  Redis& replica = cluster.replica_of(primary);
  warm(client, {"GET", "k:a"});
  primary.kill();
  replica.must("CLUSTER", "FAILOVER", "TAKEOVER");
  for (const std::string value : {"1", "2"}) {
    wait_until("the new primary takes a write", [&] { return replica("SET", "k:a", value) == "OK"; });
    wait_until("it shows", [&] { return client("GET", "k:a") == value; });
    CHECK(warm(client, {"GET", "k:a"}) == value);
  }
}

TEST_CASE("cache: a primary that has become a replica is not trusted") {
  Cluster cluster({.primaries = 1, .replicas_each = 1});
  const Keyfan proxy(cluster, cached);
  Client client = proxy.client();
  Redis& primary = cluster.owner("k:a");
  Redis& replica = cluster.replica_of(primary);
  warm(client, {"GET", "k:a"});
  // The old primary stays up, and never hears of the write.
  replica.must("ACL", "SETUSER", "default", "-psync", "-sync");
  replica.must("CLUSTER", "FAILOVER", "TAKEOVER");
  wait_until("the new primary takes a write", [&] { return replica("SET", "k:a", "new") == "OK"; });
  wait_until("it shows", [&] { return client("GET", "k:a") == "new"; });
}

TEST_CASE("cache: memory is bounded, and replies that are not used go first") {
  Cluster cluster({.primaries = 1});
  const std::string value(10'000, 'v');
  for (int i = 0; i < 200; ++i) cluster.direct("SET", "k:" + std::to_string(i), value);
  cluster.direct("SET", "k:huge", std::string(600'000, 'v'));
  const Keyfan proxy(cluster, cached + "threads: 1\ncache_memory: 1MiB");
  Client client = proxy.client();
  warm(client, {"STRLEN", "k:0"});
  const std::int64_t lengths = cluster.calls("strlen");
  for (int i = 0; i < 200; ++i) {
    REQUIRE(client("GET", "k:" + std::to_string(i)) == value);
    REQUIRE(client("STRLEN", "k:0") == 10'000);
  }
  CHECK(cluster.calls("strlen") == lengths);
  CHECK(figure(client, "bytes") <= 1 << 20);
  const std::int64_t evictions = figure(client, "evictions");
  CHECK(evictions >= 100);
  CHECK(client("GET", "k:huge").text.size() == 600'000);
  CHECK(figure(client, "evictions") == evictions);
}

TEST_CASE("cache: the tracked prefixes cover every name, and none overlaps another") {
  const auto rule = [](const std::string& glob, config::Strategy strategy, std::uint32_t number) {
    LiveRule live{config::default_rule(strategy), number};
    live.match = {glob};
    return live;
  };
  const std::vector recorded{rule("app-user-*", config::Strategy::grouped_strings, 1),
                             rule("cart:*", config::Strategy::bucketed_hash, 2),
                             rule("cold:*", config::Strategy::bucketed_hash, 3)};
  const auto prefixes = [&](const std::vector<std::string>& globs) {
    const config::Rule hot{.match = globs, .cache = config::Cache{}};
    return cache::prefixes_to_track({recorded, {hot}});
  };
  using Names = std::vector<std::string>;
  CHECK(prefixes({"cart:1*", "cart:12", "x?"}) == Names{"cart:1", "keyfan:2:", "x"});
  CHECK(prefixes({"app-user-age"}) == Names{"app-user", "keyfan:1:"});
  CHECK(prefixes({"*:hot", "a*"}) == Names{""});
}

}  // namespace
}  // namespace keyfan::test
