// SMOVE, with something else happening between any two of its steps.

#include <catch2/catch.hpp>

#include "integration/simulation/workloads.hpp"

namespace keyfan::test::simulation {
namespace {

using enum Fate::Kind;

const std::string plain_key = "plain";

/// A split set and a plain one, of which `home` has the member m.
struct Pair {
  Pair(Redis& server, const std::string& home) : redis(server), world(server, set_workload().rule, 1) {
    for (const std::string& key : {the_key, plain_key}) redis.must("SADD", key, "stays");
    redis.must("SADD", home, "m");
    REQUIRE(world.run(other.judge()));
  }

  /// Gives the actor's request number `step` that fate, and does `meanwhile` so long after.
  void hold(Actor& actor, int step, Fate fate, io::Duration after, const std::function<void()>& meanwhile) {
    actor.fate = [=, this, sent = 0](const Command&) mutable {
      if (sent++ != step) return Fate{};
      reached = true;
      other.after(after, meanwhile);
      return fate;
    };
  }

  bool has(const std::string& key) { return other("SISMEMBER", key, "m").integer == 1; }

  Redis& redis;
  World world;
  Actor& proxy = world.add("proxy");
  Actor& other = world.add("other proxy");
  bool reached = false;
};

/// Plays on a new pair for step 0, 1 and so on, until nothing is held at that step.
void at_each_step(const std::string& home, const std::function<void(Pair&, int)>& play) {
  Redis redis;
  for (int step = 0;; ++step) {
    CAPTURE(home, step);
    Pair pair{redis, home};
    play(pair, step);
    if (pair.reached) continue;
    CHECK(step > 4);
    return;
  }
}

TEST_CASE("set races: an SMOVE that outlives its lock does not undo a move back") {
  const auto kind = GENERATE(stall_before, late);
  const std::string from = GENERATE(the_key, plain_key);
  const std::string to = from == the_key ? plain_key : the_key;
  at_each_step(from, [&](Pair& pair, int step) {
    pair.hold(pair.proxy, step, {kind, 12s}, 11s, [&] {
      // The world does not expire locks.
      for (const Reply& lock : pair.redis.must("KEYS", "keyfan:smove:*").elements)
        pair.redis.must("DEL", lock.text);
      CHECK_FALSE(pair.other("SMOVE", to, from, "m").is_error());
    });
    const resp::Value reply = pair.proxy("SMOVE", from, to, "m");
    pair.world.drain();
    CHECK((reply.integer == 1 || reply.fault().may_have_run()));
    CHECK((pair.has(from) || pair.has(to)));
  });
}

TEST_CASE("set races: an SMOVE that still has its lock after a stall finishes") {
  at_each_step(the_key, [](Pair& pair, int step) {
    pair.hold(pair.proxy, step, {stall_before, 7s}, 50ms,
              [&] { CHECK(pair.world.run(rebucket(pair.other, 5, bucketed::sets))); });
    CHECK(pair.proxy("SMOVE", the_key, plain_key, "m").integer == 1);
    CHECK_FALSE(pair.has(the_key));
    CHECK(pair.has(plain_key));
  });
}

TEST_CASE("set races: SMOVE takes a member out of a set at any step of its move") {
  at_each_step(the_key, [](Pair& pair, int step) {
    pair.hold(pair.proxy, step, {stall_before, 600ms}, 50ms,
              [&] { CHECK(pair.other("SMOVE", the_key, plain_key, "m").integer == 1); });
    CHECK(pair.world.run(rebucket(pair.proxy, 5, bucketed::sets)));
    CHECK(pair.has(the_key) == !pair.reached);
    CHECK(pair.has(plain_key) == pair.reached);
  });
}

TEST_CASE("set races: SMOVE of the last member ends a split set") {
  Redis redis;
  Pair pair{redis, the_key};
  for (const char* member : {"m", "stays"})
    CHECK(pair.proxy("SMOVE", the_key, plain_key, member).integer == 1);
  CHECK(redis.must("EXISTS", the_key) == 0);
  CHECK(redis.must("KEYS", "keyfan:smove:*").size() == 0);
}

}  // namespace
}  // namespace keyfan::test::simulation
