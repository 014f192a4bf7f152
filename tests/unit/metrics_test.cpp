#include <catch2/catch.hpp>
#include <deque>

#include "insight/metrics/row.hpp"
#include "insight/metrics/slow_log.hpp"
#include "io/fan_out.hpp"
#include "parts/activity.hpp"
#include "resp/writer.hpp"

namespace keyfan::metrics {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;

TEST_CASE("metrics: a bucket holds durations up to its bound, and the text sums the buckets up") {
  Row row;
  for (const io::Duration took : {0ns, 100'000ns, 100'001ns, 6'000'000'000ns}) row.time(took);
  Snapshot snapshot;
  Snapshot::Command& command = snapshot.commands.emplace_back();
  command.rule = "é\xff\"\\\n";
  command.name = "get";
  for (std::size_t i = 0; i < row.latency.size(); ++i) command.latency[i] = row.latency[i].get();
  command.latency_sum = std::chrono::nanoseconds{row.nanoseconds.get()};

  const std::string text = prometheus_text(snapshot);
  const std::string labels = R"({rule="é\\xff\"\\\n",command="get")";
  for (const char* bucket : {R"("0.0001"} 2)", R"("0.00025"} 3)", R"("5"} 3)", R"("+Inf"} 4)"})
    CHECK_THAT(text, Contains("_bucket" + labels + ",le=" + bucket + "\n"));
  CHECK_THAT(text, Contains("_sum" + labels + "} 6.000200001\n"));
}

TEST_CASE("metrics: a closed tab takes no charge, even once another has its place") {
  const io::FanOutCounter first = io::FanOutCounter::open();
  {
    const io::FanOutCounter::Use use{first};
    io::FanOutCounter::current().charge(2);
  }
  io::FanOutCounter::current().charge(5);
  CHECK(first.close() == 2);
  const io::FanOutCounter second = io::FanOutCounter::open();
  first.charge(7);
  second.charge(1);
  CHECK(second.close() == 1);
}

TEST_CASE("metrics: a move is listed from its first stage, and counted at its end") {
  const std::uint64_t failed = parts::activity.moves_failed;
  {
    const parts::MoveReport never_begun{"a", {}};
    parts::MoveReport report{"b", {.kind = parts::Kind::list, .rule = 7}};
    report.enter("copying");
    report.enter("holding");
    const std::vector<parts::MoveInProgress> moves = parts::moves_in_progress();
    REQUIRE(moves.size() == 1);
    CHECK(moves[0].key == "b");
    CHECK(moves[0].rule == 7);
    CHECK(std::string{moves[0].stage} == "holding");
  }
  CHECK(parts::moves_in_progress().empty());
  CHECK(parts::activity.moves_failed == failed + 1);
}

TEST_CASE("slowlog: passwords are never shown") {
  SlowLog log;
  log.use({});
  using Words = std::vector<std::string>;
  const auto shown = [&](std::string_view request) {
    log.add({}, request, "", "");
    return log.latest(1).at(0).words;
  };
  CHECK(shown("*2\r\n$4\r\naUth\r\n$1\r\np\r\n") == Words{"aUth", "(redacted)"});
  CHECK(shown("*5\r\n$5\r\nHELLO\r\n$1\r\n3\r\n$4\r\nAUTH\r\n$1\r\nu\r\n$1\r\np\r\n") ==
        Words{"HELLO", "3", "(redacted)", "(redacted)", "(redacted)"});
  CHECK(shown(resp::Writer{}.array(2).bulk("AUTH").bulk(std::string(5000, 'p')).take()) ==
        Words{"AUTH", "(redacted)"});
}

TEST_CASE("slowlog: a reused entry shows nothing of the one before, short or long") {
  SlowLog log;
  log.use({.length = 3});
  std::deque<std::vector<std::string>> expected;
  for (const std::size_t size : {1, 5000, 200, 5000, 2, 5000, 3, 6000, 128}) {
    const std::string name = std::to_string(size);
    log.add({}, resp::Writer{}.array(2).bulk("ECHO").bulk(std::string(size, 'x')).take(), "", name);
    std::string word(std::min<std::size_t>(size, 128), 'x');
    if (size > 128) word += "... (" + std::to_string(size - 128) + " more bytes)";
    expected.push_front({"ECHO", word});
    if (expected.size() > 3) expected.pop_back();

    const std::vector<SlowLog::Entry> entries = log.latest(10);
    REQUIRE(entries.size() == expected.size());
    CHECK(entries[0].client_name == name);
    for (std::size_t i = 0; i < entries.size(); ++i) CHECK(entries[i].words == expected[i]);
  }
}

}  // namespace
}  // namespace keyfan::metrics
