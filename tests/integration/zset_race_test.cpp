// Sorted-set commands of several steps, with something else happening between any two of them.

#include <catch2/catch.hpp>

#include "integration/simulation/workloads.hpp"

namespace keyfan::test::simulation {
namespace {

using enum Fate::Kind;

/// The members m0, m1 and so on, scored by their numbers, in three buckets.
struct Board {
  explicit Board(Redis& server, int size = 12, config::Rule rule = zset_workload().rule)
      : redis(server), world(server, std::move(rule), 1) {
    Command members;
    for (int i = 0; i < size; ++i) append(members, command(i, "m" + std::to_string(i)));
    redis.must("ZADD", the_key, members);
    REQUIRE(world.run(other.judge()));
    REQUIRE(proxy("ZCARD", the_key).integer == size);
  }

  /// Runs the command, which stalls before its request number `step` while `meanwhile` happens.
  resp::Value interrupted(const Command& words, int step, const std::function<void()>& meanwhile) {
    proxy.fate = [&, sent = 0](const Command&) mutable {
      if (sent++ != step) return Fate{};
      reached = true;
      other.after(50ms, meanwhile);
      return Fate{stall_before, 600ms};
    };
    resp::Value reply = proxy(words);
    // The step may be one that follows the reply.
    world.run_for(1s);
    proxy.fate = nullptr;
    return reply;
  }

  resp::Value members() { return other("ZRANGE", the_key, 0, -1); }

  Redis& redis;
  World world;
  Actor& proxy = world.add("proxy");
  Actor& other = world.add("other proxy");
  bool reached = false;
};

/// Under it pops take no locks.
config::Rule relaxed() {
  config::Rule rule = zset_workload().rule;
  rule.transactions = config::Transactions::relaxed;
  return rule;
}

/// Plays on a new board for step 0, 1 and so on, until the command has no such step.
void between_steps(Redis& redis, const std::function<void(Board&, int)>& play) {
  int step = 0;
  for (bool reached = true; reached; ++step) {
    CAPTURE(step);
    Board board{redis};
    play(board, step);
    reached = board.reached;
  }
  CHECK(step > 3);
}

std::string line(const resp::Value& reply) {
  std::string text = reply.text;
  for (const resp::Value& item : reply.items) text += (text.empty() ? "" : " ") + item.text;
  return text;
}

template <class T>
io::Task<> keep(io::Task<T> task, T& result) {
  result = co_await std::move(task);
  co_return {};
}

TEST_CASE("zset races: a move at any step changes no reply") {
  Redis redis;
  const auto across_a_move = [](Board& board, int step, const Command& words) {
    return board.interrupted(words, step,
                             [&] { CHECK(board.world.run(rebucket(board.other, 5, bucketed::zsets))); });
  };
  between_steps(redis, [&](Board& board, int step) {
    CHECK(line(across_a_move(board, step, {"ZPOPMIN", the_key, "6"})) == "m0 0 m1 1 m2 2 m3 3 m4 4 m5 5");
    CHECK(line(board.members()) == "m6 m7 m8 m9 m10 m11");
  });
  between_steps(redis, [&](Board& board, int step) {
    CHECK(across_a_move(board, step, {"ZREMRANGEBYRANK", the_key, "1", "8"}).integer == 8);
    CHECK(line(board.members()) == "m0 m9 m10 m11");
  });
}

TEST_CASE("zset races: ranks of an old value remove nothing from its successor") {
  Redis redis;
  between_steps(redis, [](Board& board, int step) {
    const std::string source = "{" + the_key + "}source";
    board.redis.must("ZADD", source, 1, "a", 2, "b");
    const resp::Value reply = board.interrupted({"ZREMRANGEBYRANK", the_key, "0", "-3"}, step, [&] {
      CHECK(board.other("ZUNIONSTORE", the_key, 1, source).integer == 2);
    });
    CHECK((!reply.is_error() || reply.fault().may_have_run()));
    CHECK(line(board.members()) == (board.reached ? "a b" : "m10 m11"));
  });
}

TEST_CASE("zset races: a leader whose score grows is never ranked behind itself") {
  Redis redis;
  between_steps(redis, [](Board& board, int step) {
    const auto grow = [&] { board.other("ZINCRBY", the_key, 1, "m11"); };
    const resp::Value rank = board.interrupted({"ZREVRANK", the_key, "m11"}, step, grow);
    CHECK(line(rank).empty());
    CHECK(rank.integer == 0);
  });
}

TEST_CASE("zset races: a pop passes over members that rivals took, and not over one that was rescored") {
  Redis redis;
  Board board{redis, 12, relaxed()};
  const std::vector<Command> rivals{{"ZREM", the_key, "m0"},
                                    {"ZREM", the_key, "m1"},
                                    {"ZREM", the_key, "m2"},
                                    {"ZADD", the_key, "-1", "m3"}};
  std::size_t takes = 0;
  int reads = 0;
  board.proxy.fate = [&](const Command& words) {
    reads += words[0] == "ZRANGEBYSCORE" ? 1 : 0;
    if (words[1].find("unchanged") == std::string::npos || takes == rivals.size()) return Fate{};
    board.other.after(1ms, [&, turn = takes++] { board.other(rivals[turn]); });
    return Fate{stall_before, 100ms};
  };
  CHECK(line(board.proxy("ZPOPMIN", the_key)) == "m3 -1");
  CHECK(reads == 3 * 3);
}

TEST_CASE("zset races: the pops of one thread are served in order, and lose no member to each other") {
  Redis redis;
  Board board{redis, 12, relaxed()};
  int requests = 0;
  board.proxy.fate = [&requests](const Command&) {
    ++requests;
    return Fate{};
  };
  std::vector<io::Task<resp::Value>> pops;
  pops.reserve(4);
  for (int i = 0; i < 4; ++i) pops.push_back(board.proxy.serve({"ZPOPMIN", the_key}));
  auto all = io::all(std::move(pops));
  std::vector<resp::Value> replies;
  REQUIRE(board.world.run(keep(std::move(all), replies)));
  for (std::size_t i = 0; i < 4; ++i) CHECK(replies.at(i)[0].text == "m" + std::to_string(i));
  CHECK(requests < 4 * (3 + 1) + 8);  // Some may search for a bucket that is not empty.
}

TEST_CASE("zset races: a pop may outlast the time for which one descriptor is trusted") {
  Redis redis;
  Board board{redis, 2500, relaxed()};
  board.proxy.fate = [](const Command& words) {
    return Fate{words[0] == "ZREVRANGEBYSCORE" ? stall_before : none, 8s};
  };
  const resp::Value popped = board.proxy("ZPOPMAX", the_key, 2499);
  REQUIRE(popped.items.size() == 2 * std::size_t{2499});
  CHECK(popped[0].text == "m2499");
  CHECK(line(board.members()) == "m0");
}

TEST_CASE("zset races: a proxy that dies while it removes the last members leaves nothing behind") {
  Redis redis;
  for (const Command& words :
       {command("ZPOPMIN", the_key, 99), command("ZREMRANGEBYSCORE", the_key, "-inf", "inf")}) {
    between_steps(redis, [&](Board& board, int step) {
      board.proxy.fate = [&, sent = 0](const Command&) mutable {
        return Fate{sent++ == step ? die_after : none};
      };
      board.proxy(words);
      board.reached = board.proxy.is_dead();
      board.world.run_for(parts::owner_time + 1s);
      CHECK_FALSE(board.other(words).is_error());
      board.world.clean_up(false);
      CHECK(board.redis.keys() == std::vector<std::string>{});
    });
  }
}

}  // namespace
}  // namespace keyfan::test::simulation
