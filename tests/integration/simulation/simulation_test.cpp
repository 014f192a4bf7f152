// Runs two proxies, a mover and a janitor on one key of a real Redis, through seeded schedules in which any
// step may stall, die, time out or land late. SEED chooses the schedules, and LENGTH multiplies their number:
//
//     SEED=7 LENGTH=10 ./dev test simulation
//
// A failure names the SEED that starts with its schedule; TRACE=1 prints every request.
// A new strategy adds a workload, and a case at the end of this file.

#include <catch2/catch.hpp>

#include "integration/simulation/departure.hpp"
#include "integration/simulation/workloads.hpp"
#include "support/environment.hpp"

namespace keyfan::test::simulation {
namespace {

constexpr std::size_t operations_per_schedule = 100;
constexpr std::size_t clients_per_proxy = 2;
constexpr std::size_t moves_at_once = 2;

class Schedule {
 public:
  Schedule(Redis& redis, const Workload& workload, std::uint64_t seed)
      : redis_(redis), workload_(workload), world_(redis, workload.rule, seed) {}

  /// Gives the number of commands that were acknowledged.
  std::size_t run() {
    if (workload_.first != nullptr) {
      Operation& first = history_.begin(workload_.first(), world_.now());
      REQUIRE(redis_.client()(first.words) == "OK");
      History::end(first, resp::Value::parse(resp::ok()), world_.now());
    }
    if (workload_.leaves) departure_.emplace(redis_, world_);
    start_proxy("proxy A");
    start_proxy("proxy B");
    start_mover();
    start_janitor();
    if (departure_) start_migration();
    if (workload_.first != nullptr) wake_mover();
    world_.drain();

    world_.run_for(parts::owner_time);
    Actor& proxy = world_.add("last proxy");
    if (departure_) departure_->follow(proxy, 0ms);
    check_contents(proxy);
    if (departure_) departure_->clear();
    REQUIRE_FALSE(ask(proxy, deletion()).is_error());
    // A process that stalled while it read a key sets its deadlines later by as much.
    if (had_long_delay_) world_.run_for(70s);
    // Only a request that comes after its fence has gone leaves a part that no index knows.
    world_.clean_up(had_long_delay_);
    std::vector<std::string> left = redis_.keys();
    // These expire by Redis's own clock, which the world does not move.
    std::erase_if(left, [&](const std::string& name) {
      const bool may_expire =
          workload_.reads_copies || name.ends_with(":seal") || name.ends_with(":claim:" + the_key);
      return may_expire && redis_("PTTL", name) != -1;
    });
    REQUIRE(left == std::vector<std::string>{});
    return history_.acknowledged();
  }

 private:
  /// Past a few requests, the lease, the deadline of a move, or the fences' time.
  io::Duration draw_delay() {
    constexpr std::array<io::Duration, 6> least{0ms, 0ms, 30ms, parts::lease_time, parts::owner_time, 45s};
    const io::Duration delay = least.at(world_.below(least.size()));
    had_long_delay_ |= delay >= parts::owner_time;
    return delay + world_.up_to(delay / 2 + 30ms);
  }

  Fate draw_fate(std::uint64_t odds) {
    using enum Fate::Kind;
    constexpr std::array kinds{refused,      lost,        late,        late,       stall_before,
                               stall_before, stall_after, stall_after, die_before, die_after};
    if (left_ == 0) return {};
    // Short pauses cost little, and let clients in between any two steps.
    if (world_.below(odds) != 0) return {world_.below(12) == 0 ? stall_before : none, world_.up_to(30ms)};
    return {kinds.at(world_.below(kinds.size())), draw_delay()};
  }

  Actor& start(const std::string& name, std::uint64_t odds, std::function<void()> again) {
    Actor& actor = world_.add(name);
    actor.fate = [this, odds](const Command& /*words*/) { return draw_fate(odds); };
    actor.on_sample = [this] { wake_mover(); };
    actor.on_death = std::move(again);
    return actor;
  }

  void start_proxy(const std::string& name) {
    Actor& proxy = start(name, 2 * odds_, [this, name] { start_proxy(name); });
    const io::Duration lag = departure_ ? world_.up_to(rules::reread_time) : 0ms;
    for (std::size_t i = 0; i < clients_per_proxy; ++i) proxy.engine.spawn(be_client(proxy, lag));
  }

  void start_mover() {
    mover_ = &start("mover", odds_, [this] { start_mover(); });
    moves_ = 0;
  }

  void start_janitor() {
    Actor& actor = start("janitor", 4 * odds_, [this] { start_janitor(); });
    actor.engine.spawn(be_janitor(actor));
  }

  void start_migration() {
    Actor& actor = start("migrate", odds_, [this] { start_migration(); });
    actor.engine.spawn(departure_->drive(actor));
  }

  void wake_mover() {
    if (left_ > 0 && moves_ < moves_at_once) mover_->engine.spawn(be_mover(*mover_));
  }

  io::Task<> be_client(Actor& proxy, io::Duration lag) {
    while (true) {
      const bool rests = world_.below(25) == 0;
      co_await io::sleep(proxy, rests ? draw_delay() / 3 : world_.up_to(departure_ ? 400ms : 40ms));
      if (left_ == 0) co_return {};
      if (departure_) departure_->follow(proxy, lag);
      --left_;
      if (world_.below(10) == 0) wake_mover();
      Operation& operation = history_.begin(draw(workload_, world_), world_.now());
      resp::Value reply = co_await proxy.serve(operation.words);
      History::end(operation, std::move(reply), world_.now());
    }
  }

  io::Task<> be_mover(Actor& mover) {
    ++moves_;
    co_await io::sleep(mover, world_.up_to(5ms));
    co_await io::attempt(workload_.move(world_, mover));
    --moves_;
    co_return {};
  }

  io::Task<> be_janitor(Actor& actor) {
    while (left_ > 0) {
      co_await io::sleep(actor, world_.up_to(20s));
      co_await io::attempt(actor.janitor.pass(parts::owner_time));
    }
    co_return {};
  }

  resp::Value ask(Actor& proxy, Operation asked) {
    Operation& operation = history_.begin(std::move(asked), world_.now());
    resp::Value reply = proxy(operation.words);
    History::end(operation, reply, world_.now());
    INFO("once all is quiet, " << operation.words[0] << " gives " << reply.text);
    REQUIRE(operation.reply.has_value());
    return reply;
  }

  void check_contents(Actor& proxy) {
    bool empty = true;
    for (std::size_t element = 0; element < element_count; ++element) {
      empty &= ask(proxy, workload_.read(element)).is_null();
      if (!history_.explains(element, workload_.reads_copies))
        FAIL("no order of these explains element " << element << ":\n" << history_.text(element));
    }
    if (!workload_.is_collection || !empty) return;
    REQUIRE(world_.run(proxy.janitor.pass(parts::owner_time)));
    REQUIRE(proxy("EXISTS", the_key).integer == 0);
  }

  Redis& redis_;
  const Workload& workload_;
  History history_;
  World world_;
  std::optional<Departure> departure_;
  std::uint64_t odds_ = 15 << world_.below(4);  ///< Against a fault, at each of the mover's requests.
  std::size_t left_ = operations_per_schedule;
  Actor* mover_ = nullptr;
  std::size_t moves_ = 0;
  bool had_long_delay_ = false;
};

void simulate(const Workload& workload, std::uint64_t schedules) {
  Redis redis;
  schedules *= number_from_environment("LENGTH", 1);
  std::size_t acknowledged = 0;
  std::uint64_t seed = number_from_environment("SEED", 1);
  for (std::uint64_t i = 0; i < schedules; ++i, seed = std::mt19937_64{seed}()) {
    INFO("SEED=" << seed);
    acknowledged += Schedule{redis, workload, seed}.run();
  }
  CHECK(acknowledged > schedules * operations_per_schedule / 2);
}

TEST_CASE("simulation: bucketed_hash") { simulate(hash_workload(3), 24); }
TEST_CASE("simulation: segmented_list") { simulate(list_workload(), 8); }
TEST_CASE("simulation: bucketed_set") { simulate(set_workload(), 12); }
TEST_CASE("simulation: bucketed_zset") { simulate(zset_workload(), 12); }
TEST_CASE("simulation: migrating a hash") { simulate(migrating(hash_workload(3)), 10); }
TEST_CASE("simulation: migrating a list") { simulate(migrating(list_workload()), 8); }
TEST_CASE("simulation: migrating a set") { simulate(migrating(set_workload()), 5); }
TEST_CASE("simulation: migrating a sorted set") { simulate(migrating(zset_workload()), 5); }
TEST_CASE("simulation: sharded_bloom") { simulate(bloom_workload(), 16); }
TEST_CASE("simulation: a growing Bloom filter") { simulate(growing_bloom_workload(), 16); }
TEST_CASE("simulation: packed_strings") { simulate(packed_workload(), 6); }
TEST_CASE("simulation: grouped_strings") { simulate(grouped_workload(), 8); }
TEST_CASE("simulation: chunked_string") { simulate(string_workload(), 10); }
TEST_CASE("simulation: migrating a string") { simulate(migrating(string_workload()), 6); }
TEST_CASE("simulation: migrating a bitmap") { simulate(migrating(bitmap_workload()), 10); }
TEST_CASE("simulation: leaving packed_strings") { simulate(leaving(packed_workload()), 8); }
TEST_CASE("simulation: leaving grouped_strings") { simulate(leaving(grouped_workload()), 12); }
TEST_CASE("simulation: replicated") { simulate(replicated_workload(), 8); }
TEST_CASE("simulation: leaving replicated") { simulate(leaving(replicated_workload()), 8); }
TEST_CASE("simulation: sharded_bitmap") { simulate(bitmap_workload(), 16); }

}  // namespace
}  // namespace keyfan::test::simulation
