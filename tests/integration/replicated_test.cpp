#include <algorithm>
#include <catch2/catch.hpp>
#include <thread>

#include "cluster/router.hpp"
#include "forms/replicated/invalidate.hpp"
#include "forms/replicated/refill.hpp"
#include "io/scope.hpp"
#include "parts/layout.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using replicated::Copies;
using replicated::Refilled;

constexpr std::size_t copy_count = 15;

Copies copies_of(std::string_view key, Duration max_stale = 10min) {
  LiveRule rule;
  rule.number = 7;
  rule.layout.copies = copy_count;
  rule.max_stale = max_stale;
  return {key, rule};
}

std::vector<std::string> stored_copies(Cluster& cluster) { return cluster.keys("keyfan:*:copy:*"); }

/// A router to a real cluster, whose requests a test can hold or answer in its place.
class Stage final : public cluster::Sender {
 public:
  using Filter = std::function<bool(const cluster::Request&)>;

  explicit Stage(Cluster& cluster) : router_(loop_, {.seeds = {{"127.0.0.1", cluster.node(0).port()}}}) {
    run_until([&] { return !topology().primaries().empty(); });
  }

  void submit(cluster::Request& request) override {
    if (hold && hold(request)) return held_.push_back(&request);
    if (!refuse || !refuse(request)) return router_.submit(request);
    loop_.post([&request, reply = "-" + refusal + "\r\n"] { request.finish(io::Bytes::copy(reply)); });
  }
  [[nodiscard]] const cluster::Topology& topology() const override { return router_.topology(); }
  [[nodiscard]] io::Clock& clock() const override { return router_.clock(); }
  [[nodiscard]] io::Duration timeout() const override { return router_.timeout(); }

  /// The result is filled in as the stage runs.
  template <class T>
  std::shared_ptr<std::optional<io::Result<T>>> start(io::Task<T> task) {
    auto result = std::make_shared<std::optional<io::Result<T>>>();
    tasks_.spawn(record(std::move(task), result));
    return result;
  }
  template <class T>
  io::Result<T> finish(const std::shared_ptr<std::optional<io::Result<T>>>& result) {
    run_until([&] { return result->has_value(); });
    return result->value();  // NOLINT(bugprone-unchecked-optional-access)
  }
  void run_until(const std::function<bool()>& condition) {
    wait_until("the stage gets there", [&] {
      loop_.after(5ms, [this] { loop_.stop(); });
      loop_.run();
      return condition();
    });
  }
  void run_until_held() {
    run_until([&] { return !held_.empty(); });
  }
  void release() {
    hold = nullptr;
    for (cluster::Request* request : std::exchange(held_, {})) router_.submit(*request);
  }

  io::Task<Refilled> refilling(const Copies& copies) { return replicated::refill(*this, copies, ++token_); }
  Refilled refill(const Copies& copies) { return *finish(start(refilling(copies))); }
  /// A loaded machine can outlast a token, so this may take several refills.
  void fill(const Copies& copies) {
    wait_until("every copy is made", [&] { return refill(copies).ready.size() == copy_count; });
  }
  io::Result<io::Done> invalidate(const Copies& copies) {
    return finish(start(replicated::invalidate(*this, copies)));
  }

  Filter hold;
  Filter refuse;
  std::string refusal = io::not_run("the node is unreachable");

 private:
  template <class T>
  static io::Task<> record(io::Task<T> task, std::shared_ptr<std::optional<io::Result<T>>> result) {
    *result = co_await io::attempt(std::move(task));
    co_return io::Done{};
  }

  io::Loop loop_;
  io::Scope tasks_;
  cluster::Router router_;
  std::vector<cluster::Request*> held_;
  std::uint64_t token_ = 0;
};

bool mentions(const cluster::Request& request, std::string_view text) {
  return request.wire.view().find(text) != std::string_view::npos;
}
bool is_install(const cluster::Request& request) {
  return mentions(request, ":token:") && mentions(request, ":copy:");
}

std::string rule_with(std::string_view max_stale) {
  return "threads: 1\nrules: [{name: hot, match: 'k:*', strategy: replicated, max_stale: " +
         std::string{max_stale} + "}]";
}

/// Reads until the key has all its copies.
void warm(Cluster& cluster, Client& client, const std::string& key) {
  wait_until("the key has its copies", [&] {
    client("TYPE", key);
    return cluster.keys("keyfan:*:copy:" + key).size() == copy_count;
  });
}

TEST_CASE("replicated: stored names") {
  const Copies copies = copies_of("{abc");  // In slot 444.
  const auto slots = copies.slots();
  REQUIRE(slots.size() == copy_count);
  CHECK(cluster::number_of(slots[0]) == 10569);
  CHECK(cluster::number_of(slots[1]) == 4310);
  const std::string start = "keyfan:7:{" + std::string{cluster::tag_for(slots[0])} + "}:";
  CHECK(copies.copy(slots[0]) == start + "copy:{abc");
  CHECK(copies.token(slots[0]) == start + "token:{abc");
  CHECK(copies.horizon() ==
        "keyfan:7:{" + std::string{cluster::tag_for(cluster::Slot{444})} + "}:horizon:{abc");
  CHECK(cluster::slot_of(copies.copy(slots[0])) == slots[0]);
  CHECK_FALSE(parts::id_in(copies_of("0123456789abcdef:1").copy(slots[0])));
}

TEST_CASE("replicated: a refill that a write overtakes leaves no old copy") {
  Cluster cluster;
  Stage stage(cluster);
  const Copies copies = copies_of("k");
  cluster.direct("SET", "k", "old");
  stage.hold = is_install;
  const auto slow = stage.start(stage.refilling(copies));
  stage.run_until_held();

  cluster.direct("SET", "k", "new");
  REQUIRE(stage.invalidate(copies));
  stage.hold = nullptr;
  stage.fill(copies);
  stage.release();
  CHECK(stage.finish(slow)->ready.empty());
  for (const auto& name : stored_copies(cluster)) CHECK(cluster.direct("GET", name) == "new");

  // Now the refill gets in ahead of the removal of its tokens.
  REQUIRE(stage.invalidate(copies));
  stage.hold = [](const auto& request) {
    return mentions(request, "UNLINK") && mentions(request, ":token:");
  };
  const auto removal = stage.start(replicated::invalidate(stage, copies));
  stage.fill(copies);
  stage.release();
  CHECK(stage.finish(removal));
  CHECK(stored_copies(cluster).empty());
}

TEST_CASE("replicated: a copy's life starts before the key is read, and ends with the key") {
  Cluster cluster;
  Stage stage(cluster);
  cluster.direct("SET", "k", "v");
  stage.hold = is_install;
  const auto slow = stage.start(stage.refilling(copies_of("k")));
  stage.run_until_held();
  const auto read_by = std::chrono::system_clock::now().time_since_epoch();
  std::this_thread::sleep_for(100ms);  // The stall.
  stage.release();
  stage.finish(slow);
  const auto horizon = cluster.direct("PEXPIRETIME", copies_of("k").horizon()).integer();
  CHECK(Duration{horizon} <= read_by + 10min);
  for (const auto& name : stored_copies(cluster))
    CHECK(cluster.direct("PEXPIRETIME", name).integer() <= horizon);

  cluster.direct("EXPIRE", "k", 200);
  REQUIRE(stage.invalidate(copies_of("k")));
  stage.fill(copies_of("k"));
  const auto expires = cluster.direct("PEXPIRETIME", "k").integer();
  for (const auto& name : stored_copies(cluster)) {
    CHECK(cluster.direct("PEXPIRETIME", name).integer() <= expires);
    CHECK(cluster.direct("PTTL", name).integer() > 0);
  }
}

TEST_CASE("replicated: a refill copies only what needs it and can be copied") {
  Cluster cluster;
  Stage stage(cluster);
  CHECK(stage.refill(copies_of("absent")).ready.empty());
  cluster.direct("SETRANGE", "big", 5 << 20, "x");
  CHECK_THAT(stage.refill(copies_of("big")).obstacle, Catch::Contains("more than 4194304 bytes"));
  CHECK(cluster.keys("keyfan:*").empty());

  cluster.direct("SET", "k", "v");
  stage.fill(copies_of("k"));
  const auto dumps = cluster.calls("dump");
  CHECK(stage.refill(copies_of("k")).ready.size() == copy_count);
  CHECK(cluster.calls("dump") == dumps);

  const std::string ageing = stored_copies(cluster)[0];
  cluster.direct("EXPIRE", ageing, 200);
  wait_until("the copy is renewed", [&] {
    stage.refill(copies_of("k"));
    return cluster.direct("TTL", ageing).integer() > 300;
  });
}

TEST_CASE("replicated: a copy that cannot be removed is waited out, whoever made it") {
  Cluster cluster;
  Stage stage(cluster);
  cluster.direct("SET", "k", "v");
  const Copies hasty = copies_of("k", 10ms);
  const auto cut_off = [&](const cluster::Request& request) { return request.slot == hasty.slots()[3]; };

  stage.fill(copies_of("k", 3s));
  stage.refuse = cut_off;
  CHECK(stage.invalidate(hasty));
  CHECK(stored_copies(cluster).empty());

  stage.refuse = nullptr;
  stage.fill(copies_of("k", 1h));
  stage.refuse = cut_off;
  CHECK(stage.invalidate(hasty).failure.may_have_run());
  CHECK(stored_copies(cluster).size() == 1);
}

TEST_CASE("replicated: copies are removed from a migrating slot and from a full node") {
  Cluster cluster;
  Stage stage(cluster);
  const Copies copies = copies_of("k");
  cluster.direct("SET", "k", "v");
  stage.fill(copies);
  const std::string moved = copies.copy(copies.slots()[0]);
  const std::string stays = copies.copy(copies.slots()[1]);
  cluster.begin_move(cluster.slot_of(moved), cluster.other_than(cluster.owner(moved))).move_key(moved);
  cluster.begin_move(cluster.slot_of(stays), cluster.other_than(cluster.owner(stays)));
  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);

  CHECK(stage.invalidate(copies));
  CHECK(stored_copies(cluster).empty());
  CHECK_THAT(stage.refill(copies).obstacle, Catch::Contains("OOM"));
}

TEST_CASE("replicated: a removal counts only once replicas have it") {
  Cluster cluster({.replicas_each = 1});
  Stage stage(cluster);
  const Copies copies = copies_of("k");
  cluster.direct("SET", "k", "v");
  stage.fill(copies);
  CHECK(stage.invalidate(copies));
  for (Redis* primary : cluster.primaries()) CHECK(cluster.replica_of(*primary).keys("*:copy:*").empty());

  stage.fill(copies);
  Redis& replica = cluster.replica_of(cluster.owner(copies.copy(copies.slots()[0])));
  replica.freeze();
  CHECK(stage.invalidate(copies).failure.may_have_run());
  replica.thaw();
}

TEST_CASE("replicated: reads of any type are served by copies, evenly") {
  Cluster cluster;
  const Keyfan proxy(cluster, rule_with("10m"));
  Client client = proxy.client(3);
  client("HSET", "k:{tag}", "f", "v");
  warm(cluster, client, "k:{tag}");

  // Behind the proxy's back, so that a reply shows where it came from.
  cluster.direct("HSET", "k:{tag}", "g", "unseen");
  const std::vector<Command> reads(3000, {"HGET", "k:{tag}", "g"});
  wait_until("reads are even", [&] {
    cluster.on_primaries("CONFIG", "RESETSTAT");
    const auto replies = client.pipeline(reads);
    return std::ranges::all_of(replies, &Reply::is_nil) &&
           std::ranges::all_of(cluster.primaries(), [](Redis* node) { return node->calls("hget") < 1110; });
  });
  CHECK(client("HGETALL", "k:{tag}").type == Reply::Type::map);
  CHECK(client("HLEN", "k:{tag}") == 1);
  CHECK(client("GET", "k:{tag}").is_error("WRONGTYPE"));
  CHECK(client("TTL", "k:{tag}") == -1);
  CHECK(client("HSCAN", "k:{tag}", 0)[1].size() == 4);

  // That write might as well be one whose proxy died. The next one changes nothing, yet ends the copies.
  CHECK(client("HSETNX", "k:{tag}", "g", "other") == 0);
  CHECK(stored_copies(cluster).empty());
  CHECK(client("HGET", "k:{tag}", "g") == "unseen");

  warm(cluster, client, "k:{tag}");
  for (const auto& name : stored_copies(cluster)) cluster.direct("DEL", name);
  for (const Reply& reply : client.pipeline(reads)) REQUIRE(reply == "unseen");
}

TEST_CASE("replicated: a write of several keys is seen at once through another proxy") {
  Cluster cluster;
  const Keyfan one(cluster, rule_with("10m"));
  const Keyfan two(cluster, rule_with("10m"));
  Client writer = one.client();
  Client reader = two.client();
  for (const std::string value : {"1", "2", "3"}) {
    REQUIRE(writer("MSET", "k:a", value, "k:b", value) == "OK");
    CHECK(reader("MGET", "k:a", "k:b") == array(value, value));
    warm(cluster, reader, "k:a");
    warm(cluster, reader, "k:b");
  }
  CHECK(writer("DEL", "k:a", "k:b") == 2);
  CHECK(reader("MGET", "k:a", "k:b") == array(nil, nil));
  CHECK(reader("STRLEN", "k:a") == 0);
}

TEST_CASE("replicated: a key that is written as often as read is seldom copied") {
  Cluster cluster;
  const Keyfan proxy(cluster, rule_with("5s"));
  Client client = proxy.client();
  const auto start = std::chrono::steady_clock::now();
  for (int count = 1; count <= 300; ++count) {
    REQUIRE(client("INCR", "k:a") == count);
    REQUIRE(client("GET", "k:a") == std::to_string(count));
  }
  // The pause doubles seven times, to one second.
  CHECK(cluster.calls("dump") <= 9 + (std::chrono::steady_clock::now() - start) / 1s);
}

TEST_CASE("replicated: a node that cannot restore is read around, and logged once") {
  Cluster cluster;
  const Keyfan proxy(cluster, rule_with("10m"));
  Client client = proxy.client();
  // As an older Redis does with a newer one's DUMP, this node fails the script at RESTORE.
  Redis& older = cluster.other_than(cluster.owner("k:a"));
  older.must("ACL", "SETUSER", "default", "-restore");
  client("SET", "k:a", "v");
  wait_until("it has failed more than once", [&] {
    REQUIRE(client("GET", "k:a") == "v");
    return older.calls("pexpiretime") > static_cast<std::int64_t>(copy_count);
  });
  CHECK(older.calls("get") == older.calls("pexpiretime"));  // Only the script's reads of its token.
  const std::string log = proxy.log();
  REQUIRE_THAT(log, Catch::Contains("cannot make every copy"));
  CHECK(log.find("cannot make every copy") == log.rfind("cannot make every copy"));
}

TEST_CASE("replicated: reads and writes survive the death of a copy's node") {
  Cluster cluster({.options = {"--cluster-require-full-coverage", "no"}});
  const Keyfan proxy(cluster, rule_with("2s"));
  Client client = proxy.client();
  client("SET", "k:a", "old");
  warm(cluster, client, "k:a");
  cluster.other_than(cluster.owner("k:a")).kill();
  const std::vector<Command> reads(100, {"GET", "k:a"});
  for (const Reply& reply : client.pipeline(reads)) REQUIRE(reply == "old");
  CHECK(client("SET", "k:a", "new") == "OK");
  for (const Reply& reply : client.pipeline(reads)) REQUIRE(reply == "new");
}

}  // namespace
}  // namespace keyfan::test
