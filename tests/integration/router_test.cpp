// The router against real nodes. The test turns the loop itself, so it decides what is in flight when.

#include "cluster/router.hpp"

#include <catch2/catch.hpp>
#include <deque>
#include <thread>

#include "resp/writer.hpp"
#include "support/cluster.hpp"

using namespace keyfan;
using namespace keyfan::test;
using Catch::Contains;
using Catch::StartsWith;
using cluster::Line;

namespace {

const std::string ok = "+OK\r\n";
const std::string not_run = "-" + io::not_run("");
const std::string unknown = "-" + io::unknown_outcome("");

config::Address address_of(const Redis& node) { return {"127.0.0.1", node.port()}; }

struct Call final : cluster::Request {
  void finish(io::Bytes frame) override {
    if (!reply.empty()) FAIL_CHECK("a request was finished twice");
    reply = frame.view();
  }
  std::string name;
  std::string reply;
};

class Rig {
 public:
  Rig(std::vector<config::Address> seeds, Duration timeout) : router(loop_, {std::move(seeds), timeout}) {}
  explicit Rig(Cluster& nodes, Duration timeout = patience) : Rig({address_of(nodes.node(0))}, timeout) {
    run_until([&] { return !router.topology().primaries().empty(); });
  }

  /// A request for `key` that is made of `commands`, not yet submitted.
  Call& prepare_all(const std::string& key, const std::vector<Command>& commands) {
    Call& call = calls_.emplace_back();
    std::string wire;
    for (const Command& words : commands) wire += encode(words);
    call.wire = io::Bytes::copy(wire);
    call.preamble = commands.size() - 1;
    call.key = call.name = key;
    call.slot = cluster::slot_of(key);
    call.origin = this;
    return call;
  }
  template <class... Words>
  Call& prepare(const char* name, const std::string& key, const Words&... rest) {
    return prepare_all(key, {command(name, key, rest...)});
  }
  Call& submit(Call& call) {
    router.submit(call);
    if (!call.reply.empty()) FAIL_CHECK("a request was finished inside submit");
    return call;
  }
  template <class... Words>
  Call& send(const char* name, const std::string& key, const Words&... rest) {
    return submit(prepare(name, key, rest...));
  }
  std::string await(const Call& call) {
    run_until([&] { return !call.reply.empty(); });
    return call.reply;
  }
  template <class... Words>
  std::string operator()(const char* name, const std::string& key, const Words&... rest) {
    return await(send(name, key, rest...));
  }

  void run_for(Duration time) {
    loop_.after(time, [this] { loop_.stop(); });
    loop_.run();
  }
  void run_until(const std::function<bool()>& condition) {
    const auto deadline = loop_.now() + patience;
    while (!condition()) {
      if (loop_.now() > deadline) FAIL("the router did not get there in time");
      run_for(1ms);
    }
  }

 private:
  io::Loop loop_;
  std::deque<Call> calls_;

 public:
  cluster::Router router;
};

}  // namespace

TEST_CASE("the router follows a migration and keeps each key's order") {
  Cluster nodes;
  Rig rig(nodes);
  const int slot = nodes.slot_of("{m}");
  Redis& source = nodes.slot_owner(slot);
  Redis& target = nodes.other_than(source);
  const std::vector<std::string> keys{"{m}moves", "{m}stays", "{m}new"};
  std::map<std::string, int> counts;
  const auto count_up = [&](std::size_t key_count, const std::function<void()>& meanwhile) {
    std::vector<Call*> calls;
    for (std::size_t i = 0; i < 300; ++i) {
      calls.push_back(&rig.send("INCR", keys[i % key_count]));
      if (i == 100) meanwhile();
      if (i % 50 == 0) rig.run_for(0ms);
    }
    for (Call* call : calls) REQUIRE(rig.await(*call) == resp::integer(++counts[call->name]));
  };

  count_up(2, [] {});
  SlotMove move = nodes.begin_move(slot, target);
  count_up(3, [&] { move.move_key("{m}moves"); });

  INFO("ASKING reaches every command of a preamble, and covers a transaction");
  const Command get{"GET", "{m}new"};
  CHECK(rig.await(rig.submit(rig.prepare_all("{m}new", {get, get, get}))) == resp::bulk("100"));
  CHECK(rig.await(rig.submit(rig.prepare_all(
            "{m}t", {{"MULTI"}, {"INCR", "{m}t"}, {"INCR", "{m}t"}, {"EXEC"}}))) == "*2\r\n:1\r\n:2\r\n");

  INFO("keys on two nodes wait for the migration, and hold nothing up");
  const Call& split = rig.send("EXISTS", "{m}moves", "{m}stays");
  CHECK(rig("GET", "{m}new") == resp::bulk("100"));
  rig.run_for(30ms);
  CHECK(split.reply.empty());
  count_up(3, [&] { move.finish(); });
  CHECK(rig.await(split) == resp::integer(2));
  rig.run_until([&] {
    const cluster::Topology& map = rig.router.topology();
    return map.primaries()[*map.owner(cluster::slot_of("m"))].address == address_of(target);
  });
}

TEST_CASE("the router fails a request that was overtaken, and no other") {
  Cluster nodes;
  Rig rig(nodes);
  const int slot = nodes.slot_of("{m}");
  REQUIRE(rig("EXISTS", "{m}") == resp::integer(0));
  nodes.begin_move(slot, nodes.other_than(nodes.slot_owner(slot)));

  // The migration is called off in the middle of one pipeline: its first half bounces, its second runs.
  const auto read = [&](const std::string& key) -> Call& {
    Call& call = rig.prepare("EXISTS", key);
    call.writes = false;
    return rig.submit(call);
  };
  const Call& overtaken = rig.send("RPUSH", "{m}list", "first");
  const Call& other_key = rig.send("INCR", "{m}other");
  const Call& both_read = read("{m}read");
  Call& other_origin = rig.prepare("RPUSH", "{m}list", "stranger");
  other_origin.origin = &nodes;
  rig.submit(other_origin);
  rig.submit(rig.prepare_all("{m}", {command("CLUSTER", "SETSLOT", slot, "STABLE")}));
  const Call& later = rig.send("RPUSH", "{m}list", "second");
  read("{m}read");

  CHECK_THAT(rig.await(overtaken), StartsWith(not_run) && Contains("overtook"));
  CHECK(rig.await(later) == resp::integer(1));
  CHECK(rig.await(other_key) == resp::integer(1));
  CHECK(rig.await(both_read) == resp::integer(0));
  CHECK(rig.await(other_origin) == resp::integer(1));
}

TEST_CASE("the router gives up on a migration that goes nowhere") {
  Cluster nodes;
  Rig rig(nodes, 1s);
  const int slot = nodes.slot_of("{m}");
  REQUIRE(rig("SET", "{m}here", 1) == ok);

  INFO("a script's error is a reply, whatever it looks like");
  for (const std::string error : {"TRYAGAIN later", "MOVED 1 127.0.0.1:1", "ASK me"}) {
    const Command eval{"EVAL", "redis.call('INCR', KEYS[1]) return {err=ARGV[1]}", "1", "{m}runs", error};
    CHECK(rig.await(rig.submit(rig.prepare_all("{m}runs", {eval}))) == resp::error(error));
  }
  CHECK(rig("GET", "{m}runs") == resp::bulk("3"));

  SlotMove move = nodes.begin_move(slot, nodes.other_than(nodes.slot_owner(slot)));
  CHECK_THAT(rig("EXISTS", "{m}here", "{m}absent"), StartsWith(not_run) && Contains("migrating"));

  INFO("the source says ASK and the target MOVED");
  move.target.must("CLUSTER", "SETSLOT", slot, "STABLE");
  CHECK_THAT(rig("INCR", "{m}absent"), StartsWith(not_run));
  CHECK(move.target.calls("asking") < 100);
  move.begin();
  CHECK(rig("INCR", "{m}absent") == resp::integer(1));
}

TEST_CASE("the router sends a stalled node nothing, and its late replies go to nobody") {
  Cluster nodes;
  Rig rig(nodes, 1s);
  Redis& node = nodes.node(1);
  const std::string key = nodes.key_on(node);
  const std::string elsewhere = nodes.key_on(nodes.node(2));
  const auto push = [&](Line line, const char* value, bool patient = true) -> Call& {
    Call& call = rig.prepare("RPUSH", key, value);
    call.line = line;
    call.patient = patient;
    return rig.submit(call);
  };
  REQUIRE(rig.await(push(Line::resp2, "a")) == resp::integer(1));
  REQUIRE(rig.await(push(Line::resp3, "b")) == resp::integer(2));

  node.freeze();
  const Call& late = push(Line::resp2, "late");
  // The kernel goes on taking requests for a frozen node, which must not pass for progress.
  rig.run_until([&] {
    rig.send("LLEN", key);
    rig.run_for(10ms);
    return !late.reply.empty();
  });
  CHECK_THAT(late.reply, StartsWith(unknown) && Contains(node.address()));
  CHECK(rig("INCR", elsewhere) == resp::integer(1));
  CHECK_THAT(rig.await(push(Line::resp3, "impatient", false)),
             StartsWith(not_run) && Contains(node.address()));
  const Call& waiting = push(Line::resp3, "waiting");
  rig.run_for(20ms);
  node.thaw();
  CHECK(rig.await(waiting) == resp::integer(4));
  CHECK(node("LRANGE", key, 0, -1) == array("a", "b", "late", "waiting"));

  INFO("a pause of this process is not the node's silence");
  node.freeze();
  const Call& paused = rig.send("LLEN", key);
  rig.run_for(1ms);
  std::this_thread::sleep_for(1500ms);
  rig.run_for(50ms);
  node.thaw();
  CHECK(rig.await(paused) == resp::integer(4));

  INFO("WAITs that queue for longer than the timeout are each progress");
  Call* wait = nullptr;
  for (int i = 0; i < 5; ++i) {
    wait = &rig.prepare_all(key, {command("WAIT", 1, 300)});
    wait->line = Line::wait;
    rig.submit(*wait);
  }
  CHECK(rig.await(*wait) == resp::integer(0));
}

TEST_CASE("the router never repeats a write over a lost connection, and outlives a restart") {
  Cluster nodes;
  Rig rig(nodes, 1s);
  Redis& node = nodes.node(1);
  const std::string key = nodes.key_on(node);
  REQUIRE(rig("INCR", key) == resp::integer(1));

  node.must("CLIENT", "PAUSE", patience.count(), "WRITE");
  const Call& cut = rig.send("INCR", key);
  rig.run_until([&] { return node.stat("blocked_clients") == 1; });
  node.must("CLIENT", "KILL", "TYPE", "normal");
  node.must("CLIENT", "UNPAUSE");
  CHECK_THAT(rig.await(cut), StartsWith(unknown) && Contains(node.address()));
  CHECK(rig("INCR", key) == resp::integer(2));

  const std::string big(20 << 20, 'x');
  CHECK(rig("SET", key, big) == ok);
  CHECK((rig("GET", key) == resp::bulk(big)));

  node.kill();
  rig.run_for(20ms);
  CHECK_THAT(rig("INCR", key), StartsWith(not_run) && Contains(node.address()) && Contains("refused"));
  node.restart();
  std::string reply;
  rig.run_until([&] {
    reply = rig("INCR", key);
    return !io::Fault::of(reply.substr(1)).did_not_run();
  });
  CHECK(reply == resp::integer(1));
}

TEST_CASE("the router follows a failover without waiting out its timeout") {
  Cluster nodes({.replicas_each = 1});
  Rig rig(nodes, 10 * patience);
  Redis& primary = nodes.node(0);  // The only seed.
  Redis& replica = nodes.replica_of(primary);
  const std::string key = nodes.key_on(primary);
  REQUIRE(rig("SET", key, "kept") == ok);
  wait_until("the replica has the key", [&] { return replica("DBSIZE") == 1; });

  const bool frozen = GENERATE(false, true);
  if (frozen) {
    primary.freeze();
  } else {
    primary.kill();
    rig.run_for(20ms);
  }
  const Call& during = rig.send("GET", key);
  rig.run_for(20ms);
  replica.must("CLUSTER", "FAILOVER", "TAKEOVER");
  CHECK_THAT(rig.await(during), StartsWith(frozen ? unknown : resp::bulk("kept")));
  CHECK(rig("GET", key) == resp::bulk("kept"));
}

TEST_CASE("the router reaches a named node without a slot map, and finds a cluster that starts late") {
  Cluster nodes({.primaries = 1});
  Redis& node = nodes.node(0);
  const config::Address seed{"localhost", node.port()};
  node.kill();
  Rig rig({seed}, 500ms);
  const auto ping = [&](const config::Address& address) {
    Call& call = rig.prepare_all("", {command("PING")});
    call.node = &address;
    call.patient = false;
    return rig.await(rig.submit(call));
  };
  CHECK_THAT(ping(seed), StartsWith(not_run) && Contains(seed.text()) && Contains("unreachable"));
  CHECK_THAT(rig("GET", "k"), StartsWith("-CLUSTERDOWN "));
  CHECK(rig.router.topology().primaries().empty());

  const Redis standalone;
  const Redis locked({"--requirepass", "secret"});
  CHECK(ping(address_of(standalone)) == "+PONG\r\n");
  CHECK_THAT(ping(address_of(locked)), StartsWith(not_run) && Contains("NOAUTH"));

  node.restart();
  rig.run_until([&] { return rig("SET", "k", 1) == ok; });
  CHECK(rig.router.topology().primaries().size() == 1);
}
