#include "engine/long_reply.hpp"

#include <catch2/catch.hpp>

#include "io/scope.hpp"

using namespace keyfan;

namespace {

/// Counts how often a task gives way.
struct CountingClock final : io::Clock {
  [[nodiscard]] io::Instant now() const override { return {}; }
  void after(io::Duration /*delay*/, std::function<void()> action) override {
    ++turns;
    due = std::move(action);
  }

  std::function<void()> due;
  std::size_t turns = 0;
};

io::Task<> join_into(resp::Frame& joined, LongReply& reply, io::Clock& clock) {
  joined = co_await reply.join(clock, "header");
  co_return {};
}

}  // namespace

TEST_CASE("a long reply keeps its order, and gives way once for each stride") {
  const std::size_t size = GENERATE(std::size_t{0}, 1000, LongReply::stride - 20, 3 * LongReply::stride);
  LongReply reply;
  std::string body;
  for (const char letter : {'a', 'b', 'c'}) {
    const resp::Frame frame = resp::bulk(std::string(size, letter));
    reply.add(frame);
    reply.add_elements_of("*0\r\n");
    reply.add_elements_of("*2\r\n:1\r\n" + frame);
    body.append(frame).append(":1\r\n").append(frame);
  }
  CHECK(reply.count() == 9);

  CountingClock clock;
  resp::Frame joined;
  io::Scope scope;
  scope.spawn(join_into(joined, reply, clock));
  while (clock.due) std::exchange(clock.due, nullptr)();
  CHECK((joined == "header" + body));
  CHECK(clock.turns == (body.size() - 1) / LongReply::stride);
}
