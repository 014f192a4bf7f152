// One RENAME whose any step may stall, die, time out or land late, beside a writer of its source or a rival
// RENAME, and a reader of its destination. SEED, LENGTH and TRACE work as in simulation_test.cpp.

#include <catch2/catch.hpp>

#include "integration/simulation/workloads.hpp"
#include "multikey/rename/rename.hpp"
#include "support/environment.hpp"

namespace keyfan::test::simulation {
namespace {

/// Enough to split a string too.
constexpr int tokens = 16;

struct Kind {
  config::Rule rule;
  std::string write;
  Command read;  ///< Without its key.
};

class Renaming {
 public:
  Renaming(Redis& redis, const Kind& kind, std::uint64_t seed)
      : redis_(redis), kind_(kind), world_(redis, kind.rule, seed) {
    if (world_.below(3) == 0) std::swap(source_, destination_);
  }

  /// Whether the RENAME was acknowledged.
  bool run() {
    for (int i = 0; i < tokens; ++i) {
      REQUIRE_FALSE(calm_(write(source_, "value" + std::to_string(i))).is_error());
      REQUIRE_FALSE(calm_(write(destination_, "former" + std::to_string(i))).is_error());
    }
    REQUIRE(world_.run(calm_.judge()));
    REQUIRE(redis_("TYPE", the_key) == "stream");

    Actor& owner = add_faulty("owner");
    owner.engine.spawn(rename(owner, destination_));
    Actor& other = world_.add("other");
    has_rival_ = world_.below(3) == 0;
    other.engine.spawn(has_rival_ ? rename(other, third_) : keep_writing(other));
    other.engine.spawn(keep_reading(other));
    Actor& helper = add_faulty("helper");
    helper.engine.spawn(keep_helping(helper));
    world_.drain();

    world_.run_for(70s);
    REQUIRE(world_.run(rename::finish_abandoned(calm_.engine)));
    world_.clean_up(false);
    check();
    return !renamed_to_.empty();
  }

 private:
  Actor& add_faulty(const std::string& name) {
    using enum Fate::Kind;
    Actor& actor = world_.add(name);
    actor.fate = [this](const Command& /*words*/) {
      constexpr std::array kinds{refused, lost, late, stall_before, stall_after, die_before, die_after};
      constexpr std::array<io::Duration, 4> delays{30ms, 4s, 12s, 45s};
      if (world_.below(odds_) != 0) return Fate{};
      return Fate{kinds.at(world_.below(kinds.size())), delays.at(world_.below(delays.size()))};
    };
    return actor;
  }

  [[nodiscard]] Command write(const std::string& key, const std::string& token) const {
    Command words{kind_.write, key, "<" + token + ">"};
    if (kind_.write == "HSET") words.emplace_back("1");
    return words;
  }

  io::Task<> rename(Actor& proxy, std::string to) {
    co_await io::sleep(proxy, world_.up_to(20ms));
    Command words{"RENAME", source_, to};
    const resp::Value reply = co_await proxy.serve(std::move(words));
    if (!reply.is_error()) renamed_to_.push_back(to);
    if (reply.text.starts_with("TRYAGAIN")) untouched_.push_back(to);
    co_return {};
  }

  io::Task<> keep_writing(Actor& proxy) {
    for (int i = 0; i < 12; ++i) {
      co_await io::sleep(proxy, world_.up_to(i < 9 ? 20ms : 5000ms));
      const std::string token = "written" + std::to_string(i);
      const resp::Value reply = co_await proxy.serve(write(source_, token));
      if (!reply.is_error()) written_.push_back(token);
    }
    co_return {};
  }

  io::Task<> keep_reading(Actor& proxy) {
    for (int i = 0; i < 30; ++i) {
      co_await io::sleep(proxy, world_.up_to(i < 25 ? 10ms : 5000ms));
      Command words{"EXISTS", destination_};
      const resp::Value reply = co_await proxy.serve(std::move(words));
      was_absent_ |= !reply.is_error() && reply.integer == 0;
    }
    co_return {};
  }

  io::Task<> keep_helping(Actor& helper) {
    for (int i = 0; i < 6; ++i) {
      co_await io::sleep(helper, world_.up_to(6s));
      co_await io::attempt(rename::finish_abandoned(helper.engine));
      if (i % 3 == 2) co_await io::attempt(helper.janitor.pass(parts::owner_time));
    }
    co_return {};
  }

  std::string contents(const std::string& key) {
    Command words = kind_.read;
    words.insert(words.begin() + 1, key);
    const resp::Value reply = calm_(words);
    REQUIRE_FALSE(reply.is_error());
    std::string text = reply.text;
    for (const resp::Value& item : reply.items) text += item.text;
    return text;
  }

  void check() {
    std::vector<std::string> names{source_, destination_, third_};
    for (const std::string& name : redis_.keys()) {
      if (name.starts_with("keyfan-unrenamed:")) names.push_back(name);
    }
    std::map<std::string, std::string> held;
    for (const std::string& name : names) held[name] = contents(name);
    const auto holders = [&](const std::string& token) {
      std::vector<std::string> found;
      for (const auto& [name, text] : held) {
        if (text.find("<" + token + ">") != std::string::npos) found.push_back(name);
      }
      return found;
    };

    const std::vector<std::string> home = holders("value0");
    REQUIRE(home.size() == 1);
    for (int i = 1; i < tokens; ++i) REQUIRE(holders("value" + std::to_string(i)) == home);
    for (const std::string& token : written_) REQUIRE(holders(token).size() == 1);
    REQUIRE(holders("former0").size() == (home[0] == destination_ ? 0 : 1));
    if (!renamed_to_.empty()) REQUIRE(renamed_to_ == home);
    REQUIRE(std::ranges::count(untouched_, home[0]) == 0);
    REQUIRE_FALSE(was_absent_);
    if (has_rival_) REQUIRE(names.size() == 3);

    for (const std::string& name : names) REQUIRE_FALSE(calm_("DEL", name).is_error());
    world_.run_for(70s);
    world_.clean_up(true);
    std::vector<std::string> left = redis_.keys();
    // An open ticket expires by Redis's own clock, which the world does not move.
    std::erase_if(left, [&](const std::string& name) {
      return name.starts_with("keyfan:ticket:") && redis_("PTTL", name) != -1;
    });
    REQUIRE(left == std::vector<std::string>{});
  }

  Redis& redis_;
  const Kind& kind_;
  World world_;
  Actor& calm_ = world_.add("calm");
  std::uint64_t odds_ = 8 << world_.below(4);
  std::string source_ = the_key;
  std::string destination_ = "sim:other";
  std::string third_ = "sim:third";
  bool has_rival_ = false;
  bool was_absent_ = false;
  std::vector<std::string> renamed_to_;
  std::vector<std::string> untouched_;
  std::vector<std::string> written_;
};

TEST_CASE("simulation: RENAME") {
  const std::vector<Kind> kinds{{hash_workload(3).rule, "HSET", {"HKEYS"}},
                                {list_workload().rule, "RPUSH", {"LRANGE", "0", "-1"}},
                                {string_workload().rule, "APPEND", {"GET"}}};
  Redis redis;
  const std::uint64_t schedules = 60 * number_from_environment("LENGTH", 1);
  std::uint64_t seed = number_from_environment("SEED", 1);
  std::uint64_t acknowledged = 0;
  for (std::uint64_t i = 0; i < schedules; ++i, seed = std::mt19937_64{seed}()) {
    INFO("SEED=" << seed);
    acknowledged += Renaming{redis, kinds[seed % kinds.size()], seed}.run() ? 1 : 0;
  }
  CHECK(acknowledged > schedules / 4);
}

}  // namespace
}  // namespace keyfan::test::simulation
