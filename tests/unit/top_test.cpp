#include <catch2/catch.hpp>

#include "cache/top/boards.hpp"
#include "cache/touches.hpp"

namespace keyfan::cache::top {
namespace {

using namespace std::chrono_literals;
using Verdict = View::Verdict;
using Words = std::vector<std::string_view>;

io::Instant now() { return std::chrono::steady_clock::now(); }

resp::Frame array_of(const Words& words) {
  resp::Writer writer;
  writer.array(words.size());
  for (const std::string_view word : words) writer.bulk(word);
  return writer.take();
}

struct Stage {
  static Boards::Read top_two(std::string_view key = "k") {
    const Words words{"zrevrange", key, "0", "1", "withscores"};
    return {key, {2, 1h}, Query::parse(words[0], words, 2).value_or(Query{}), resp::Protocol::resp2, now()};
  }
  void begin() {
    REQUIRE(boards->read(top_two(), [] {}).look);
  }
  void end(const Words& reply, std::string_view ttl = ":-1\r\n") const {
    boards->end_look(top_two(), array_of(reply), ttl);
  }
  void incremented(std::string_view member, std::string_view to, Boards::Origin origin) const {
    const Words words{"zincrby", "k", "1", member};
    boards->follow("k", Effect::of(words[0], words, resp::bulk(to)).value_or(Effect{}), origin);
  }
  [[nodiscard]] Boards::Outcome read() const { return boards->read(top_two()); }

  std::unique_ptr<Changes> changes = std::make_unique<Changes>();
  std::unique_ptr<Boards> boards = std::make_unique<Boards>(*changes, 1 << 20);
};

TEST_CASE_METHOD(Stage, "top: replies out of order leave no old score") {
  begin();
  end({"a", "5", "b", "4"});
  const io::Instant sent = now();
  incremented("b", "6", {1, sent});
  incremented("b", "7", {1, sent});
  CHECK(read().reply == array_of({"b", "7", "a", "5"}));

  const io::Instant together = now();
  incremented("a", "9", {1, together});
  incremented("a", "8", {2, together});
  CHECK(read().verdict == Verdict::needs_repair);
  begin();
  end({"9"});
  CHECK(read().reply == array_of({"a", "9", "b", "7"}));
}

TEST_CASE_METHOD(Stage, "top: a write during a rebuild holds up only later reads, which share one look") {
  const Boards::Read early = top_two();
  begin();
  bool woken = false;
  CHECK_FALSE(boards->read(top_two(), [&] { woken = true; }).look);
  incremented("c", "9", {1, now()});
  end({"a", "5", "b", "4"});
  CHECK(woken);
  CHECK(boards->read(early).verdict == Verdict::answered);
  CHECK(read().verdict == Verdict::needs_repair);
}

TEST_CASE_METHOD(Stage, "top: a view ends with the TTL, with a write that it did not follow, and when idle") {
  begin();
  end({"a", "5"}, ":60000\r\n");
  CHECK(read().verdict == Verdict::answered);
  Boards::Read late = top_two();
  late.arrived += 60s;
  CHECK(boards->read(late).verdict == Verdict::needs_rebuild);
  SECTION("written") { changes->note("k"); }
  SECTION("idle") { boards->sweep(now() + 2 * Boards::idle_time); }
  CHECK(read().verdict == Verdict::needs_rebuild);
}

TEST_CASE_METHOD(Stage, "top: keys beyond the memory get no view") {
  int viewed = 0;
  for (int i = 0; i < 5000; ++i) {
    const std::string key = std::to_string(i);
    if (!boards->read(top_two(key), [] {}).look) continue;
    boards->end_look(top_two(key), array_of({"a", "1"}), ":-1\r\n");
    ++viewed;
  }
  CHECK(viewed > 100);
  CHECK(viewed < 2000);
}

TEST_CASE_METHOD(Stage, "touch_every: what is owed counts from the last read, unless the TTL was changed") {
  Touches touches{*changes};
  const io::Instant start = now();
  const auto read_at = [&](io::Duration age) {
    REQUIRE(touches.read("k", 10s, 1h, true, start + age).must_check);
    touches.checked("k", {(10s - age) / 1ms, start + age, start + age});
    return touches.read("k", 10s, 1h, true, start + age);
  };
  CHECK_FALSE(touches.read("k", 10s, 1h, true, start).is_read);
  touches.sent("k", 10s, true);
  const io::Instant due = start + 5s;
  REQUIRE(read_at(1s).due == due);
  CHECK(read_at(4s).is_read);
  CHECK_FALSE(touches.read("k", 2s, 1h, false, start + 4s).is_read);
  SECTION("kept") {
    CHECK(touches.fell_due("k", due, {5000, due, due}) == start + 14s);
    CHECK_FALSE(touches.attempted("k", due, start + 14s, due));
  }
  SECTION("the node's clock is a little fast") { CHECK(touches.fell_due("k", due, {4995, due, due})); }
  SECTION("read meanwhile") {
    CHECK(read_at(5s).is_read);
    CHECK(touches.attempted("k", due, start + 14s, due) == start + 9s);
  }
  SECTION("failed") {
    const auto again = touches.attempted("k", due, std::nullopt, due).value_or(due);
    CHECK((again > due && again < start + 6s));
    CHECK_FALSE(touches.attempted("k", again, std::nullopt, start + 10s));
  }
  SECTION("cut") { CHECK_FALSE(touches.fell_due("k", due, {900, due, due})); }
  SECTION("persisted") { CHECK_FALSE(touches.fell_due("k", due, {-1, due, due})); }
}

TEST_CASE_METHOD(Stage,
                 "touch_every: after overlapping GETEX with two TTLs, neither is taken for the key's") {
  Touches touches{*changes};
  const io::Instant start = now();
  touches.read("k", 1s, 1h, true, start);
  touches.read("k", 100s, 1h, true, start);
  touches.sent("k", 100s, true);
  touches.sent("k", 1s, true);
  CHECK_FALSE(touches.read("k", 100s, 1h, false, start).is_read);
}

TEST_CASE("touch_every: which replies show that a TTL was replaced") {
  const auto replaced = [](const Words& words, std::string_view reply) {
    return has_set_ttl(words[0], words, reply);
  };
  CHECK(replaced({"expire", "k", "5"}, ":1\r\n"));
  CHECK_FALSE(replaced({"expire", "k", "5", "GT"}, ":0\r\n"));
  CHECK(replaced({"set", "k", "keepttl", "EX", "5"}, "+OK\r\n"));
  CHECK_FALSE(replaced({"set", "k", "v", "KEEPTTL"}, "+OK\r\n"));
  CHECK_FALSE(replaced({"set", "k", "v", "NX", "EX", "5"}, "_\r\n"));
  CHECK_FALSE(replaced({"set", "k", "v", "NX", "GET", "EX", "5"}, resp::bulk("old")));
  CHECK(replaced({"set", "k", "v", "GET", "EX", "5"}, resp::bulk("old")));
  CHECK_FALSE(replaced({"setex", "k", "0", "v"}, "-ERR invalid expire time\r\n"));
}

}  // namespace
}  // namespace keyfan::cache::top
