// What managed services withhold, imitated by a relay or an ACL before real Redis.

#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "resp/words.hpp"
#include "support/collections.hpp"
#include "support/front_end.hpp"
#include "support/keyfan.hpp"
#include "support/stored_parts.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;

const std::string rules = R"(
rules:
  - {name: hash, match: "hash:*", strategy: bucketed_hash, split_at: 100, buckets: 8}
  - {name: set, match: "set:*", strategy: bucketed_set, split_at: 100, buckets: 8}
  - {name: zset, match: "zset:*", strategy: bucketed_zset, split_at: 100, buckets: 8}
  - {name: list, match: "list:*", strategy: segmented_list, split_at: 100}
  - {name: heavy, match: "heavy:*", strategy: auto, split_size: 64KiB, whole_up_to: 100KiB}
  - {name: string, match: "string:*", strategy: chunked_string, part_size: 1KiB}
  - {name: hot, match: "hot:*", strategy: replicated, copies: 4, max_stale: 1m}
  - {name: small, match: "small:*", strategy: packed_strings, expected_keys: 1000}
  - {name: attrs, match: "user.*-*", strategy: grouped_strings}
  - {name: cached, match: "cached:*", cache: {ttl: 1m}}
)";
const std::string long_text(20'000, 'x');

struct Habits {
  /// The starts of commands that are unknown.
  std::vector<std::string> unknown;
  /// The same for calls in scripts, separated by commas.
  std::string barred_from_scripts;
  bool needs_script_keys = false;
  bool needs_declared_keys = false;
  bool has_long_cursors = false;
  std::size_t most_arguments = SIZE_MAX;
  /// Unless empty, the reply to every INFO.
  std::string info;
  bool lists_replica = false;  ///< At the primary's address.
};

const Habits node_based{.unknown = {"CONFIG", "DEBUG"}, .barred_from_scripts = "MEMORY"};

// No script may reach all keys, since it would see one of several shards.
const Habits serverless{
    .unknown = {"CLIENT CACHING", "CLIENT ID", "CLIENT TRACKING", "CLIENT UNBLOCK", "CONFIG", "DEBUG",
                "FCALL", "FUNCTION", "KEYS", "MEMORY", "OBJECT", "PSUBSCRIBE", "WAIT"},
    .barred_from_scripts = "FLUSHALL,FLUSHDB,KEYS,MEMORY,OBJECT",
    .needs_script_keys = true,
    .has_long_cursors = true,
    .most_arguments = 3999,
    .info = "redis_version:7.1\r\nredis_mode:cluster\r\nrole:master\r\n"};

const Habits enterprise{
    .unknown = {"ASKING", "CLUSTER COUNTKEYSINSLOT", "CLUSTER GETKEYSINSLOT", "CLUSTER MYID", "READONLY",
                "WAIT"},
    .barred_from_scripts = "CLUSTER,FLUSHALL,FLUSHDB,INFO",
    .info =
        "redis_version:7.4.0\r\ncluster_enabled:1\r\nmaxmemory_policy:volatile-lru\r\nrole:master\r\n"
        "master_repl_offset:0\r\n"};

Command failing(const std::string& error) { return {"EVAL_RO", "return {err = ARGV[1]}", "0", error}; }

/// Its cursors are the node's, plus 1.8e19.
constexpr std::string_view long_scan = R"(
  if ARGV[1] ~= '0' and not string.find(ARGV[1], '^18' .. string.rep('%d', 18) .. '$') then
    return {err = 'ERR invalid cursor'}
  end
  ARGV[1] = tonumber(string.sub(ARGV[1], -15))
  local page = redis.call('SCAN', unpack(ARGV))
  if page[1] ~= '0' then page[1] = '18' .. string.rep('0', 18 - #page[1]) .. page[1] end
  return page)";

/// Goes on a script's first line, after `barred` and `is_strict`.
constexpr std::string_view shadow = R"(
  local redis = (function(real, declared)
    for _, key in ipairs(KEYS) do declared[key] = true end
    local function among(names, name) return string.find(',' .. names .. ',', ',' .. name:upper() .. ',', 1, true) end
    local function bar(call, raise)
      return function(name, ...)
        if among(barred, name) then return raise({err = 'ERR This Redis command is not allowed from script'}) end
        if is_strict and not among('CLUSTER,COMMAND,DBSIZE,MEMORY,TIME', name) and not declared[(...)] then
          return raise({err = 'ERR undeclared key for ' .. name})
        end
        return call(name, ...)
      end
    end
    return setmetatable({call = bar(real.call, error), pcall = bar(real.pcall, assert)}, {__index = real})
  end)(redis, {}) )";

void restrain(std::string& script, const Habits& habits) {
  std::string line = "local barred, is_strict = '" + habits.barred_from_scripts + "', " +
                     (habits.needs_declared_keys ? "true" : "false") + std::string{shadow};
  std::ranges::replace(line, '\n', ' ');
  script.insert(script.starts_with("#!") ? script.find('\n') + 1 : 0, line);
}

/// One address for all slots.
struct Service {
  explicit Service(Habits its_habits, const std::string& yaml = rules)
      : habits(std::move(its_habits)), proxy(prepared_for(yaml), yaml) {}

  /// Gives the seeds, once the rules are recorded as active.
  std::string prepared_for(const std::string& yaml) {
    Keyfan{cluster, yaml}.stop();
    node.must("SCRIPT", "FLUSH");
    return seeds();
  }
  std::string seeds() const { return "[127.0.0.1:" + std::to_string(front.port()) + "]"; }

  void rewrite(Command& words) const {
    const std::string name =
        resp::upper_case(words[0] + " " + (words.size() > 1 ? words[1].substr(0, 20) : ""));
    if (std::ranges::any_of(habits.unknown,
                            [&](const std::string& start) { return name.starts_with(start); })) {
      words[0] += "?";
    } else if (words.size() - 1 > habits.most_arguments) {
      words = failing("ERR too many arguments");
    } else if (name == "CLUSTER SLOTS") {
      const std::string address = "{'127.0.0.1', " + std::to_string(front.port()) + ", '" + id + "'}";
      words = {"EVAL_RO",
               "return {{0, 16383, " + address + (habits.lists_replica ? ", " + address : "") + "}}", "0"};
    } else if (name.starts_with("INFO ") && !habits.info.empty()) {
      words = {"ECHO", habits.info};
    } else if (name.starts_with("SCAN ") && habits.has_long_cursors) {
      words = command("EVAL_RO", long_scan, 0, Command(words.begin() + 1, words.end()));
    } else if (name.starts_with("EVAL") && words[2] == "0" && habits.needs_script_keys) {
      words = failing("ERR Lua scripts without any input keys are not supported.");
    } else if (name.starts_with("EVAL ") || name.starts_with("EVAL_RO ")) {
      restrain(words[1], habits);
    }
  }

  void wait_until_split(const std::string& key, const Command& write) {
    wait_until(key + " is split", [&] {
      client(write);
      const Reply entries = node("XRANGE", key, "-", "+");
      return !entries.is_error() && entries[0][1][1].contains(" stable ") &&
             (entries[0][1][1].contains("/0-") || stored_parts(cluster, "list").size() > 2);
    });
  }

  const Habits habits;
  Cluster cluster{{.primaries = 1}};
  Redis& node = cluster.node(0);
  const std::string id = node("CLUSTER", "MYID").text;
  FrontEnd front{node.port(), [this](Command& words) { rewrite(words); }};
  Keyfan proxy;
  Client client = proxy.client();
};

std::set<std::string> set_of(const std::vector<std::string>& names) { return {names.begin(), names.end()}; }

void check_every_form(Service& service) {
  Client& client = service.client;
  for (const CollectionType& type : collection_types()) {
    const std::string key = type.name + ":1";
    CAPTURE(key);
    for (int first = 0; first < 6000; first += 1000)
      REQUIRE_FALSE(client(type.adding(key, first, first + 1000)).is_error());
    service.wait_until_split(key, type.name == "list" ? command("LSET", key, 0, 0) : type.adding(key, 0, 1));
    CHECK(type.are_numbered(client(type.reading(key)).strings(), 6000));
    CHECK(client("RENAME", key, type.name + ":2") == "OK");
    CHECK(type.are_numbered(client(type.reading(type.name + ":2")).strings(), 6000));
  }
  CHECK(client.pipeline({{"MULTI"}, {"HINCRBY", "hash:2", "1", "1"}, {"SREM", "set:2", "1", "2"}, {"EXEC"}})
            .back() == array(2, 2));
  CHECK(client("EVAL", "return redis.call('HGET', KEYS[1], ARGV[1])", 1, "hash:2", 1) == "2");

  for (const std::string key : {"string:1", "hot:1", "small:1", "user.1-a", "cached:1"}) {
    CAPTURE(key);
    for (const std::string& value : {long_text, std::string{"b"}, long_text + "c"}) {
      CHECK(client("SET", key, value) == "OK");
      CHECK(client("GET", key) == value);
    }
  }
  CHECK(service.node("TYPE", "string:1") == "stream");
  CHECK(client("DEL", "string:1") == 1);
  wait_until("its parts are freed", [&] { return stored_parts(service.cluster).empty(); });

  CHECK(client("RPUSH", "queue", "b", "a") == 2);
  CHECK(client("MSET", "small:a", "y", "small:b", "x") == "OK");
  CHECK(client("SORT", "queue", "BY", "small:*", "ALPHA") == array("b", "a"));
  CHECK(client("BLPOP", "queue", 1) == array("queue", "b"));
  CHECK(client("BLPOP", "no queue", "0.01") == nil);
}

void check_copies(Service& service) {
  Client& client = service.client;
  const auto copies_of = [&](const std::string& key) {
    return service.node.keys("keyfan:*copy*" + key).size();
  };
  CHECK(client("SET", "hot:string", "v") == "OK");
  CHECK(client("HSET", "hot:hash", "f", "v") == 1);
  wait_until("both have copies", [&] {
    CHECK(client("GET", "hot:string") == "v");
    CHECK(client("HGET", "hot:hash", "f") == "v");
    return copies_of("hot:string") > 0 && copies_of("hot:hash") > 0;
  });
  CHECK(client("SET", "hot:string", "new") == "OK");
  CHECK(client("GET", "hot:string") == "new");

  CHECK(client("SETRANGE", "hot:big", 5 << 20, "x") == (5 << 20) + 1);
  wait_until("the big one is found too big", [&] {
    client("STRLEN", "hot:big");
    return service.proxy.log().find("it takes more than") != std::string::npos;
  });
}

void check_sizes(Service& service) {
  Client& client = service.client;
  for (int i = 0; i < 20; ++i) CHECK(client("HSET", "heavy:1", i, long_text) == 1);
  service.wait_until_split("heavy:1", command("HSET", "heavy:1", 0, long_text));
  const Reply refusal = client("EVAL", "return #redis.call('HKEYS', KEYS[1])", 1, "heavy:1");
  CHECK_THAT(refusal.text, Contains("whole_up_to"));
}

TEST_CASE("managed: every form works before each kind of service") {
  Service service{GENERATE(node_based, serverless, enterprise)};
  CAPTURE(service.habits.unknown);
  check_every_form(service);
  check_copies(service);
  check_sizes(service);

  CHECK(service.client("SET", "small:2", "v") == "OK");
  CHECK(service.client("HSET", "hash:plain", "f", "v") == 1);
  for (const std::string key : {"small:2", "hash:plain", "hash:2"}) {
    const Reply usage = service.client("MEMORY", "USAGE", key);
    CAPTURE(key, usage);
    CHECK((service.habits.needs_script_keys ? usage.is_error("ERR ") : usage.integer() > 0));
  }
  if (service.habits.needs_script_keys) {
    for (const std::string name : {"WAIT", "MEMORY USAGE", "CONFIG GET", "FUNCTION LIST", "CLIENT ID"})
      CHECK_THAT(service.proxy.log(), Contains("does not let keyfan run " + name));
  }
}

TEST_CASE("managed: where nothing shows that replicas keep up, keys stay whole and no write fails") {
  Habits habits = GENERATE(serverless, enterprise);
  habits.lists_replica = true;
  if (!habits.needs_script_keys) habits.info += "slave0:ip=0.0.0.0,port=0,state=online,offset=0,lag=0\r\n";
  Service service{habits};
  Client& client = service.client;
  for (const std::string key : {"string:1", "hot:1", "small:1", "user.1-a"}) {
    CAPTURE(key);
    for (const std::string& value : {long_text, std::string{"b"}, long_text + "c"}) {
      CHECK(client("SET", key, value) == "OK");
      CHECK(client("GET", key) == value);
    }
  }
  for (int i = 0; i < 200; ++i) REQUIRE(client("HSET", "hash:1", i, i) == 1);
  service.proxy.wait_for_log("neither WAIT nor offsets");
  CHECK(service.node("TYPE", "string:1") == "string");
  CHECK(service.node("HLEN", "hash:1") == 200);
  CHECK(stored_parts(service.cluster).empty());
  wait_until("it has decided against copies", [&] {
    client("GET", "hot:1");
    return service.proxy.log().find("could bring back an old copy") != std::string::npos;
  });
  CHECK(service.node.keys("keyfan:*copy*").empty());
}

TEST_CASE("managed: a scan misses no key that changes between long and short") {
  Service service{enterprise};
  Client& client = service.client;
  std::set<std::string> keys;
  for (int i = 0; i < 200; ++i) {
    const std::string key = *keys.insert("small:" + std::to_string(i)).first;
    REQUIRE_FALSE(client(i % 2 == 0 ? command("SET", key, 1) : command("INCR", key)).is_error());
  }
  REQUIRE(service.node.keys("small:*").empty());
  std::mt19937 random{1};
  std::set<std::string> listed;
  std::string cursor = "0";
  do {
    const Reply page = client("SCAN", cursor, "COUNT", 40);
    cursor = page[0].text;
    listed.merge(set_of(page[1].strings()));
    std::vector<Command> writes;
    for (const std::string& key : keys) {
      if (random() % 8 == 0) writes.push_back(command("SET", key, std::string(100, 'x')));
      if (random() % 2 == 0) writes.push_back(command(random() % 2 == 0 ? "SET" : "GETSET", key, 1));
    }
    client.pipeline(writes);
  } while (cursor != "0");
  CHECK(listed == keys);
  CHECK(client("DBSIZE") == 200);
}

TEST_CASE(
    "managed: without CLIENT UNBLOCK, a wait ends with no hang-up, and a list that arrives split wakes it") {
  Service service{serverless};
  Client& client = service.client;
  Client popper = service.proxy.client();
  const std::int64_t id = popper("CLIENT", "ID").integer();
  popper.send("BLPOP", "list:jobs", 0);
  wait_until("it is unblocked", [&] { return client("CLIENT", "UNBLOCK", id) == 1; });
  CHECK(popper.read() == nil);

  const std::int64_t connections = service.node.stat("total_connections_received");
  popper.send("BLPOP", "list:jobs", 0);
  wait_until("it waits", [&] { return service.node.stat("blocked_clients") == 1; });
  CHECK(service.node.stat("total_connections_received") == connections);
  for (int i = 0; i < 3000; ++i) REQUIRE(client("RPUSH", "list:new", i) == i + 1);
  service.wait_until_split("list:new", command("LSET", "list:new", 0, 0));
  CHECK(client("RENAME", "list:new", "list:jobs") == "OK");
  CHECK(popper.read() == array("list:jobs", "0"));
}

TEST_CASE("managed: keys are listed, counted and flushed, in every database") {
  const bool has_rules = GENERATE(false, true);
  Service service{GENERATE(serverless, enterprise), has_rules ? rules : ""};
  CAPTURE(has_rules, service.habits.unknown);
  const Keyfan other(service.seeds(), has_rules ? rules : "");
  std::array<Client, 2> clients{service.proxy.client(), other.client()};
  Client& client = clients[0];
  std::set<std::string> keys;
  std::vector<Command> writes;
  for (int i = 0; i < 150; ++i) {
    for (const std::string start : {"plain:", "small:", "user.a-"}) {
      const std::string key = *keys.insert(start + std::to_string(i)).first;
      writes.push_back({"SET", key, i % 10 == 0 ? long_text : "v"});
    }
  }
  const auto fill = [&](int database) {
    CHECK(client("SELECT", database) == "OK");
    CHECK(clients[1]("SELECT", database) == "OK");
    for (const Reply& reply : client.pipeline(writes)) REQUIRE(reply == "OK");
  };

  for (const int database : {1, 0}) {
    CAPTURE(database);
    fill(database);
    // An object is a key too.
    if (database == 0 && has_rules) keys.insert("user.a");
    std::vector<std::string> listed;
    std::string cursor = "0";
    for (std::size_t step = 0; step == 0 || cursor != "0"; ++step) {
      const Reply page = clients[step % 2]("SCAN", cursor, "COUNT", 20);
      cursor = page[0].text;
      REQUIRE(std::stoull(cursor) < 1ULL << 53);
      REQUIRE(step < 1000);
      std::ranges::copy(page[1].strings(), std::back_inserter(listed));
    }
    CHECK(set_of(listed) == keys);
    CHECK(set_of(client("KEYS", "*").strings()) == keys);
    CHECK(client("DBSIZE") == std::ssize(keys));
    CHECK(keys.contains(client("RANDOMKEY").text));
  }

  CHECK(client("FLUSHDB") == "OK");
  CHECK(client("DBSIZE") == 0);
  CHECK(client("SELECT", 1) == "OK");
  CHECK(client("DBSIZE") == 450);
  CHECK(client("EVAL", "return redis.call('GET', 'plain:1')", 0) == "v");
  CHECK(client("FLUSHDB") == "OK");
  CHECK(client("DBSIZE") == 0);
  fill(1);
  fill(0);
  CHECK(client("FLUSHALL") == "OK");
  CHECK(client("DBSIZE") == 0);
  CHECK(service.node.keys("keyfan:db:*").empty());
  CHECK(service.node("EXISTS", "keyfan:{keyfan:record}:databases") == 1);
  if (has_rules)
    wait_until("the record is back", [&] { return service.node("EXISTS", "keyfan:record") == 1; });
}

TEST_CASE("managed: a scan starts over once its long cursor is lost") {
  Service service{serverless, ""};
  for (int i = 0; i < 100; ++i) REQUIRE(service.client("SET", i, i) == "OK");
  std::string cursor = service.client("SCAN", 0, "COUNT", 50)[0].text;
  REQUIRE(service.node("DEL", "keyfan:cursors") == 1);
  // Another cursor takes its place.
  service.client("SCAN", 0, "COUNT", 80);
  std::set<std::string> listed;
  while (cursor != "0") {
    const Reply page = service.client("SCAN", cursor);
    cursor = page[0].text;
    listed.merge(set_of(page[1].strings()));
  }
  CHECK(listed.size() == 100);
}

TEST_CASE("managed: a database that no script can list says so, and serves its keys") {
  Service service{{.barred_from_scripts = "CLUSTER,DBSIZE,SCAN"}, ""};
  CHECK(service.client("SELECT", 1) == "OK");
  CHECK(service.client("MSET", "a", 1, "b", 2) == "OK");
  for (const Command& words :
       {command("SCAN", 0), command("KEYS", "*"), command("DBSIZE"), command("FLUSHDB")})
    CHECK_THAT(service.client(words).text, Contains("ERR keyfan cannot list a numbered database"));
  CHECK(service.client("MGET", "a", "b") == array("1", "2"));
}

TEST_CASE("managed: keyfan's scripts declare their keys, and a database's script gets the refusal") {
  Service service{{.needs_script_keys = true, .needs_declared_keys = true}};
  check_every_form(service);
  check_copies(service);
  CHECK(service.client("SELECT", 1) == "OK");
  CHECK(service.client("SET", "a", 1) == "OK");
  CHECK(service.client("EVAL", "return redis.call('INCR', KEYS[1])", 1, "a").is_error("ERR undeclared key"));
  CHECK(service.client("GET", "a") == "1");
}

TEST_CASE("managed: a front end without WATCH stops the start under rules") {
  Service service{{.unknown = {"WATCH", "UNWATCH"}}, ""};
  service.proxy.stop();
  service.proxy.write_config(rules);
  const Outcome outcome = service.proxy.run("serve");
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, Contains("does not let keyfan run UNWATCH"));
}

TEST_CASE("managed: without WAIT, offsets show whether replicas keep up") {
  Cluster cluster({.replicas_each = 1});
  for (std::size_t i = 0; i < cluster.size(); ++i) cluster.node(i).must("ACL", "SETUSER", "default", "-wait");
  // Then only their primaries tell of them.
  const bool replicas_are_silent = GENERATE(false, true);
  for (std::size_t i = 3; replicas_are_silent && i < cluster.size(); ++i)
    cluster.node(i).must("ACL", "SETUSER", "default", "-info");
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  for (const char letter : {'a', 'b'}) {
    CHECK(client("SET", "string:1", long_text + letter) == "OK");
    CHECK(cluster.direct("TYPE", "string:1") == "stream");
    CHECK(client("GET", "string:1") == long_text + letter);
  }
  CHECK(client("DEL", "string:1") == 1);
  wait_until("the parts are freed", [&] { return stored_parts(cluster).empty(); });
  CHECK(client("SET", "hot:1", "v") == "OK");

  cluster.node(3).freeze();
  CHECK(client("SET", "string:2", long_text) == "OK");
  CHECK(cluster.direct("TYPE", "string:2") == "string");
  cluster.node(3).thaw();
}

}  // namespace
}  // namespace keyfan::test
