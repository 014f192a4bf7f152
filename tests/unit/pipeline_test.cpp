#include "session/pipeline.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "engine/command_spec.hpp"

namespace keyfan::server {
namespace {

using Replies = std::vector<std::string>;
constexpr std::uint64_t by_lease = way(WayGroup::lease, 1);

Footprint on(std::string_view key, std::uint64_t its_way = Footprint::forwarded, bool only_reads = false) {
  return {.way = its_way, .slot = cluster::slot_of(key), .only_reads = only_reads, .key = key};
}

struct Line {
  Pending& start(const Footprint& footprint) {
    REQUIRE(pipeline.admits(footprint));
    Pending& pending = pipeline.push();
    pending.slot = footprint.slot;
    pending.writes = !footprint.only_reads;
    pipeline.start(pending, footprint);
    return pending;
  }
  bool finish(Pending& pending, std::string_view reply) {
    return pipeline.finish(pending, io::Bytes::copy(reply));
  }
  Replies sent() {
    Replies replies;
    for (; const Pending* first = pipeline.ready(); pipeline.drop_first())
      replies.emplace_back(first->reply.view());
    return replies;
  }

  PendingPool pool;
  Pipeline pipeline{pool};
};

TEST_CASE_METHOD(Line, "pipeline: replies leave in the order of their requests, however they arrive") {
  std::mt19937 random{GENERATE(1U, 2U, 3U)};
  std::vector<std::pair<Pending*, std::string>> running;
  Replies expected;
  for (int i = 0; i < 12; ++i) running.emplace_back(&start(on("k")), expected.emplace_back(resp::integer(i)));
  std::ranges::shuffle(running, random);
  Replies replies;
  for (const auto& [pending, reply] : running) {
    const bool has_news = finish(*pending, reply);
    const Replies more = sent();
    CHECK(has_news == !more.empty());
    replies.insert(replies.end(), more.begin(), more.end());
  }
  CHECK(replies == expected);
  CHECK(pipeline.empty());
}

TEST_CASE_METHOD(Line, "pipeline: commands of different ways wait for each other only on one key") {
  Pending& first = start(on("{t}a", by_lease));
  Pending& second = start(on("{t}a", by_lease));
  CHECK(pipeline.admits(on("{t}b")));
  CHECK(pipeline.admits(on("other", Footprint::alone)));
  CHECK_FALSE(pipeline.admits({.slot = cluster::slot_of("{t}")}));
  CHECK_FALSE(pipeline.admits({.everything = true}));
  CHECK_FALSE(pipeline.admits(on("{t}a")));
  CHECK(pipeline.is_blocked());
  finish(second, "+OK\r\n");
  CHECK_FALSE(pipeline.is_blocked());
  CHECK_FALSE(pipeline.admits(on("{t}a")));
  finish(first, "+OK\r\n");
  CHECK(pipeline.admits(on("{t}a")));
}

TEST_CASE_METHOD(Line, "pipeline: a command that runs alone admits none of its own way") {
  start(on("k", Footprint::alone));
  CHECK_FALSE(pipeline.admits(on("k", Footprint::alone)));
}

TEST_CASE_METHOD(Line, "pipeline: where a lock may end between two writes, they leave together or in turn") {
  const auto in_batch = [](std::uint32_t batch, std::uint32_t element, bool only_reads = false) {
    Footprint footprint = on("k", by_lease, only_reads);
    footprint.batch = batch;
    footprint.element = element;
    return footprint;
  };
  Pending& read = start(in_batch(1, 7, true));
  CHECK(pipeline.admits(in_batch(2, 7, true)));
  Pending& write = start(in_batch(1, 7));
  CHECK(pipeline.admits(in_batch(2, 8)));
  CHECK_FALSE(pipeline.admits(in_batch(2, 7, true)));
  CHECK_FALSE(pipeline.admits(in_batch(2, 0)));
  for (Pending* pending : {&read, &write}) finish(*pending, "+OK\r\n");
  CHECK(pipeline.admits(in_batch(2, 7)));
}

TEST_CASE_METHOD(Line,
                 "pipeline: a read that slips past a lock is repeated after the one that bounced off it") {
  const bool is_told_first = GENERATE(true, false);
  Footprint read = on("k", by_lease, true);
  read.batch = read.element = 1;
  Pending& first = start(read);
  read.batch = 2;
  read.element = GENERATE(1, 2);
  Pending& second = start(read);
  if (read.element == 2) second.slot = cluster::slot_of("another part");
  if (is_told_first) pipeline.turn_back(first);
  finish(second, ":1\r\n");
  if (!is_told_first) pipeline.turn_back(first);
  for (Pending* again : {&first, &second}) {
    REQUIRE(pipeline.first_turned_back() == again);
    pipeline.start(*again, on("k", Footprint::alone, true));
    finish(*again, ":2\r\n");
  }
  CHECK(sent() == Replies{":2\r\n", ":2\r\n"});
}

TEST_CASE_METHOD(Line,
                 "pipeline: a read that slips past a lock keeps its reply if its element's write follows") {
  Footprint footprint = on("k", by_lease, true);
  footprint.batch = footprint.element = 1;
  Pending& first = start(footprint);
  footprint.element = 2;
  Pending& second = start(footprint);
  footprint.only_reads = false;
  Pending& write = start(footprint);
  pipeline.turn_back(first);
  finish(second, ":2\r\n");
  finish(write, ":0\r\n");
  pipeline.start(first, on("k", Footprint::alone, true));
  finish(first, ":1\r\n");
  CHECK(sent() == Replies{":1\r\n", ":2\r\n", ":0\r\n"});
}

TEST_CASE_METHOD(Line, "pipeline: a request that is turned back starts again in its place") {
  Pending& first = start(on("k", by_lease));
  Pending& second = start(on("k", by_lease));
  pipeline.turn_back(second);
  pipeline.turn_back(first);
  for (Pending* again : {&first, &second}) {
    CHECK(sent().size() == (again == &first ? 0 : 1));
    REQUIRE(pipeline.first_turned_back() == again);
    pipeline.start(*again, on("k", Footprint::alone));
    finish(*again, "+OK\r\n");
  }
  CHECK(pipeline.first_turned_back() == nullptr);
  CHECK(sent() == Replies{"+OK\r\n"});
}

TEST_CASE_METHOD(Line, "pipeline: a request that was overtaken fails, unless the two commute") {
  const std::string how =
      GENERATE("a write ran", "a write may have", "both read", "another part", "an error");
  const bool is_told_first = GENERATE(true, false);
  const bool only_reads = how == "both read";
  Pending& first = start(on("k", by_lease, only_reads));
  Pending& second = start(on("k", by_lease, only_reads));
  if (how == "another part") second.slot = cluster::slot_of("elsewhere");
  std::string reply = how == "an error" ? "-ERR no\r\n" : ":1\r\n";
  if (how == "a write may have") reply = resp::error(io::unknown_outcome("the node is away"));
  if (is_told_first) pipeline.turn_back(first);
  finish(second, reply);
  if (!is_told_first) pipeline.turn_back(first);
  CAPTURE(how, is_told_first);
  if (how.starts_with("a write")) {
    CHECK(sent() == Replies{resp::error(io::not_run("a later command on its key ran first")), reply});
  } else {
    CHECK(pipeline.first_turned_back() == &first);
  }
}

TEST_CASE_METHOD(Line, "pipeline: the pieces of a command leave as one reply") {
  const Scatter del{"del", "DEL", 1, Scatter::Merge::sum};
  Pending& whole = pipeline.push();
  whole.scatter = &del;
  whole.unfinished = 2;
  Pending& one = start(on("a"));
  Pending& other = start(on("b"));
  one.whole = other.whole = &whole;
  CHECK(&pipeline.last() == &whole);
  CHECK_FALSE(finish(other, ":1\r\n"));
  CHECK(sent().empty());
  CHECK(finish(one, ":1\r\n"));
  CHECK(sent() == Replies{":2\r\n"});
  CHECK(pipeline.empty());
}

TEST_CASE_METHOD(Line, "pipeline: big replies narrow it, and small ones widen it again") {
  const auto room = [&] {
    std::size_t count = 0;
    for (; !pipeline.is_full(); ++count) pipeline.push();
    sent();
    return count;
  };
  finish(start(on("k")), resp::bulk(std::string(4 << 20, 'x')));
  sent();
  CHECK(room() == 2);
  for (int i = 0; i < 200; ++i) finish(start(on("k")), "+OK\r\n");
  sent();
  CHECK(room() == 128);
}

}  // namespace
}  // namespace keyfan::server
