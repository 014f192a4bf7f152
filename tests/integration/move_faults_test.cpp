// Reshaping collections and making them plain on a real cluster, under traffic and through its faults.

#include <atomic>
#include <catch2/catch.hpp>
#include <list>

#include "cluster/topology.hpp"
#include "engine/engine.hpp"
#include "forms/splitting/split_form.hpp"
#include "parts/replicas.hpp"
#include "support/collections.hpp"
#include "support/crowd.hpp"
#include "support/driver.hpp"

namespace keyfan::test {
namespace {

using Names = std::vector<std::string>;

constexpr int first_size = 2000;
constexpr const char* tag = "{moves}";

/// The proxies split nothing themselves, but they do cut segments from a list that is split.
std::string proxy_rules(const std::string& timeout = "20s") {
  std::string yaml = "cluster:\n  timeout: " + timeout + "\nrules:\n";
  for (const CollectionType& type : collection_types()) {
    yaml += "  - {name: " + type.name + ", match: '" + type.name +
            ":*', split_at: 1000000, split_size: 1GiB, " +
            (type.name == "list" ? "strategy: segmented_list, segment: 20}\n"
                                 : "strategy: bucketed_" + type.name + ", buckets: 8}\n");
  }
  return yaml;
}

/// Moves one key, and can be stopped once it has begun to copy.
class Mover final : cluster::Sender {
 public:
  Mover(Driver& driver, const CollectionType& of, std::uint32_t number)
      : type(of), driver_(driver), engine_(*this, recalls_, number, [](std::string_view) {}) {
    rule_ = {config::default_rule(type.strategy), number, true};
    rule_.match = {key};
    rule_.split_at = 0;
    resize(type.name == "list" ? 20 : 8);
  }

  void resize(std::uint32_t size) {
    (type.name == "list" ? rule_.layout.segment : rule_.layout.buckets) = size;
    engine_.use(std::make_shared<RuleSet>(std::vector{rule_}, std::vector<config::Rule>{}));
  }
  io::Task<double> split() { return form_of(rule_).judge(engine_, key, rule_); }
  /// True once the key is plain, or has the rule's layout.
  io::Task<bool> move(bool out) {
    const SplitForm& form = split_form(form_of(rule_).kind);
    if (out) co_await form.move_out(engine_, key, rule_);
    parts::Seen seen = co_await engine_.store().open(key);
    if (out) co_return !seen->descriptor;
    if (form.misfits(*seen->descriptor, rule_)) co_await form.reshape(engine_, seen, rule_);
    seen = co_await engine_.store().open(key);
    co_return !form.misfits(*seen->descriptor, rule_);
  }

  void stop_halfway(bool out) {
    reads_left_ = 2;
    driver_.in_background(keep_outcome(out));
    run_until([&] { return !parked_.empty(); });
  }
  void resume() {
    reads_left_ = -1;
    for (cluster::Request* request : std::exchange(parked_, {})) driver_.submit(*request);
  }
  io::Result<bool> outcome() {
    run_until([&] { return outcome_.has_value(); });
    return std::exchange(outcome_, std::nullopt).value_or(io::Result<bool>{});
  }

  const CollectionType& type;
  const std::string key = type.name + ":" + tag;

 private:
  void run_until(const std::function<bool()>& condition) {
    wait_until("the mover gets on", [&] {
      driver_.run_for(20ms);
      return condition();
    });
  }
  io::Task<> keep_outcome(bool out) {
    outcome_ = co_await io::attempt(move(out));
    co_return {};
  }

  void submit(cluster::Request& request) override {
    const std::string_view start = request.wire.view().substr(0, 20);
    const bool reads = start.find("SCAN") != start.npos || start.find("LRANGE") != start.npos;
    if (reads && reads_left_ == 0) return parked_.push_back(&request);
    if (reads && reads_left_ > 0) --reads_left_;
    driver_.submit(request);
  }
  [[nodiscard]] const cluster::Topology& topology() const override { return driver_.topology(); }
  [[nodiscard]] io::Clock& clock() const override { return driver_.clock(); }
  [[nodiscard]] io::Duration timeout() const override { return driver_.timeout(); }

  Driver& driver_;
  parts::Recalls recalls_;
  LiveRule rule_;
  int reads_left_ = -1;
  std::vector<cluster::Request*> parked_;
  std::optional<io::Result<bool>> outcome_;
  Engine engine_;
};

/// A split key of each type, all in one slot.
struct Site {
  explicit Site(const ClusterOptions& options = {}) : cluster(options) {
    for (const CollectionType& type : collection_types()) {
      Mover& mover = movers.emplace_back(driver, type, movers.size() + 1);
      cluster.owner(tag).must(type.adding(mover.key, 0, size));
      cluster.owner(tag).must("EXPIRE", mover.key, 10000);
      driver(mover.split());
      REQUIRE(cluster.direct("TYPE", mover.key) == "stream");
    }
  }

  void add_one() {
    for (const Mover& mover : movers)
      REQUIRE_FALSE(client(mover.type.adding(mover.key, size, size + 1)).is_error());
    ++size;
  }
  void check_contents() {
    for (const Mover& mover : movers) {
      CAPTURE(mover.key);
      CHECK(mover.type.are_numbered(client(mover.type.reading(mover.key)).strings(), size));
      CHECK(cluster.direct("TTL", mover.key).integer() > 9000);
    }
  }

  /// Every move is in the middle of its copy, and has a write to catch up on.
  void stop_halfway(bool out) {
    for (Mover& mover : movers) {
      mover.resize(mover.type.name == "list" ? 50 : 3);
      mover.stop_halfway(out);
    }
    add_one();
  }
  void resume() {
    for (Mover& mover : movers) mover.resume();
  }
  /// Lets the moves end as they will, and then runs them again.
  void finish(bool out) {
    for (Mover& mover : movers) mover.outcome();
    run_again(out);
  }
  void run_again(bool out) {
    add_one();
    check_contents();
    for (Mover& mover : movers) {
      wait_until(mover.key + " has moved",
                 [&] { return driver.attempt(mover.move(out)).value.value_or(false); });
      CHECK(cluster.direct("TYPE", mover.key) == (out ? mover.type.name : "stream"));
    }
    add_one();
    check_contents();
    for (const char* pattern : {"*:aside", "*:log", "*:gate"}) CHECK(cluster.keys(pattern) == Names{});
  }

  Cluster cluster;
  Keyfan proxy{cluster, proxy_rules()};
  Client client = proxy.client();
  Driver driver{cluster};
  std::list<Mover> movers;
  int size = first_size;
};

TEST_CASE("move faults: the key's slot migrates in the middle") {
  const bool out = GENERATE(true, false);
  Site site;
  site.stop_halfway(out);
  Cluster& cluster = site.cluster;
  SlotMove migration = cluster.begin_move(cluster.slot_of(tag), cluster.other_than(cluster.owner(tag)));
  for (const Mover& mover : site.movers) migration.move_key(mover.key);
  site.resume();
  site.driver.run_for(300ms);
  migration.finish();
  site.finish(out);
}

TEST_CASE("move faults: the key's node dies in the middle") {
  const bool out = GENERATE(true, false);
  Site site{{.replicas_each = 1}};
  site.stop_halfway(out);
  Redis& primary = site.cluster.owner(tag);
  Redis& replica = site.cluster.replica_of(primary);
  primary.must("SET", tag, "marker");
  REQUIRE(primary("WAIT", 1, 30000) == 1);
  primary.kill();
  replica.must("CLUSTER", "FAILOVER", "TAKEOVER");
  site.resume();
  wait_until("the proxy has found the new primary", [&] { return site.client("GET", tag) == "marker"; });
  site.finish(out);
}

TEST_CASE("move faults: a failover that drops an overwrite leaves the old value whole") {
  Site site{{.replicas_each = 1}};
  const Keyfan hasty{site.cluster, proxy_rules("2s")};
  Redis& primary = site.cluster.owner(tag);
  Redis& replica = site.cluster.replica_of(primary);
  primary.must("SET", tag, "marker");
  REQUIRE(primary("WAIT", 1, 30000) == 1);
  // A paused replica applies nothing that its primary sends.
  replica.must("CLIENT", "PAUSE", 600'000, "WRITE");
  site.client = hasty.client();
  Client other = site.proxy.client();
  for (const Mover& mover : site.movers) {
    CAPTURE(mover.key);
    REQUIRE_FALSE(other(mover.type.reading(mover.key)).is_error());
    REQUIRE(site.client("SET", mover.key, "new") == "OK");
    CHECK(other(mover.type.reading(mover.key)).is_error("WRONGTYPE"));
    CHECK(other("GET", mover.key) == "new");
  }
  primary.kill();
  replica.must("CLUSTER", "FAILOVER", "TAKEOVER");
  replica.must("CLIENT", "UNPAUSE");
  wait_until("the proxy has found the new primary", [&] { return site.client("GET", tag) == "marker"; });
  site.check_contents();
  site.add_one();
  site.check_contents();
}

TEST_CASE("move faults: a wait for replicas follows a slot ahead of the slot map") {
  Cluster cluster{{.replicas_each = 1}};
  Redis& target = cluster.other_than(cluster.owner(tag));
  Redis& replica = cluster.replica_of(target);
  target.must("SET", cluster.key_on(target), "marker");
  REQUIRE(target("WAIT", 1, 30000) == 1);
  Driver driver{cluster};
  wait_until("the slot map shows a replica", [&] {
    driver.run_for(20ms);
    return std::ranges::any_of(driver.topology().primaries(),
                               [](const auto& node) { return !node.replicas.empty(); });
  });
  const parts::ReplicaBarrier barrier{driver};
  const auto slot = keyfan::cluster::slot_of(tag);
  const std::vector slots{keyfan::cluster::slot_of(cluster.key_on(cluster.owner(tag))), slot};
  REQUIRE(slots[0] != slot);
  // Only between the steps of the migration, for each of which Valkey waits for the replica.
  const auto passes_while_paused = [&] {
    replica.must("CLIENT", "PAUSE", 600'000, "WRITE");
    const bool passed = driver(barrier.pass(slot));
    CHECK(driver(barrier.pass_slots(slots)) == passed);
    replica.must("CLIENT", "UNPAUSE");
    return passed;
  };
  CHECK(passes_while_paused());
  SlotMove migration = cluster.begin_move(cluster.slot_of(tag), target);
  CHECK_FALSE(passes_while_paused());
  migration.finish();
  CHECK_FALSE(passes_while_paused());
  CHECK(driver(barrier.pass(slot)));
}

TEST_CASE("move faults: the cluster fills up in the middle") {
  const bool out = GENERATE(true, false);
  Site site;
  site.stop_halfway(out);
  site.cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  site.resume();
  for (Mover& mover : site.movers) CHECK_THAT(mover.outcome().failure.message, Catch::Contains("OOM"));
  site.check_contents();
  site.cluster.on_primaries("CONFIG", "SET", "maxmemory", 0);
  site.run_again(out);
}

TEST_CASE("move faults: none under traffic from two proxies, and a queue stays in order") {
  Site site;
  const Keyfan other{site.cluster, proxy_rules()};
  const std::string queue = site.movers.back().key;
  std::atomic<bool> over = false;
  std::array<int, 4> ends{};
  std::atomic<int> popped = 0;
  const auto work = [&](Client& client, int number) {
    const auto insisting = [&](const Command& words) {
      Reply reply = client(words);
      while (reply.is_error("TRYAGAIN")) reply = client(words);
      insist(!reply.is_error(), reply);
      return reply;
    };
    if (number == 4) {
      for (; !over && popped < first_size / 2; ++popped) {
        const Reply reply = insisting({"LPOP", queue});
        insist(reply == std::to_string(popped), reply);
      }
      return;
    }
    const CollectionType& type = collection_types().at(number);
    int& end = ends.at(number);
    for (end = first_size; !over; ++end) insisting(type.adding(type.name + ":" + tag, end, end + 1));
  };
  auto traffic = std::async(std::launch::async, [&] { on_clients(5, site.proxy, other, work); });
  bool moved = true;
  for (Mover& mover : site.movers) {
    for (const std::uint32_t size : {40, 12, 0}) {
      if (size != 0) mover.resize(size);
      moved &= wait_until([&] { return site.driver.attempt(mover.move(size == 0)).value.value_or(false); });
    }
  }
  over = true;
  traffic.get();
  REQUIRE(moved);

  for (int number = popped; number > 0;) site.cluster.direct("LPUSH", queue, --number);
  const int* end = ends.data();
  for (const Mover& mover : site.movers) {
    CAPTURE(mover.key);
    CHECK(*end > first_size);
    CHECK(mover.type.are_numbered(site.cluster.owner(tag)(mover.type.reading(mover.key)).strings(), *end++));
  }
}

}  // namespace
}  // namespace keyfan::test
