#include "insight/hot/sketch.hpp"

#include <catch2/catch.hpp>

#include "cluster/command_table.hpp"
#include "insight/hot/ranking.hpp"
#include "resp/writer.hpp"
#include "support/redis.hpp"

using namespace keyfan;
using namespace std::chrono_literals;
using hot::Measure;

namespace {

/// Two threads' sketches, and a clock that starts with a period.
class Threads {
 public:
  Threads() {
    test::Redis redis;
    test::Client client = redis.client();
    client.send_bytes("COMMAND\r\nQUIT\r\n");
    commands_ = cluster::CommandTable::parse(client.read_until_closed()).value();
  }

  void note(const test::Command& words, std::string_view reply = "$1\r\nv\r\n", int thread = 0) {
    threads_[thread]->note(&commands_, test::encode(words), reply, now);
  }
  [[nodiscard]] std::vector<hot::Row> worst(Measure measure) const { return sketches_.worst(measure, now); }
  [[nodiscard]] std::map<std::string, double> figures(Measure measure) const {
    std::map<std::string, double> all;
    for (const hot::Row& row : worst(measure)) all[row.key] = row.figure;
    return all;
  }

  io::Instant now{10h};

 private:
  cluster::CommandTable commands_;
  hot::Sketches sketches_{now};
  std::array<hot::Sketch*, 2> threads_{&sketches_.add(1 << 20, 1), &sketches_.add(1 << 20, 1'000'000)};
};

using Figures = std::map<std::string, double>;

}  // namespace

TEST_CASE_METHOD(Threads, "sketch: quiet threads count exactly, and forget") {
  for (int i = 0; i < 600; ++i) note({"GET", i % 3 == 0 ? "a" : "b"}, "$1\r\nv\r\n", i % 2);
  note({"PING"});
  note({"GET"});
  note({"GET", "keyfan:record"});
  note({"SPUBLISH", "channel", "text"});
  CHECK(figures(Measure::requests) == Figures{{"a", 200}, {"b", 400}});
  CHECK(figures(Measure::bytes) == Figures{{"a", 200 * 27}, {"b", 400 * 27}});
  now += 8s;
  note({"GET", "a"});
  CHECK(figures(Measure::requests) == Figures{{"a", 201.0 / 8}, {"b", 50}});
  now += 2s;
  CHECK(figures(Measure::requests) == Figures{{"a", 1.0 / 5}});
  now += 5s;
  CHECK(worst(Measure::bytes).empty());
  CHECK(figures(Measure::size) == Figures{{"a", 1}, {"b", 1}});
  now += 2h;
  CHECK(worst(Measure::size).empty());
}

TEST_CASE_METHOD(Threads, "sketch: each key gets its own value") {
  note({"MSET", "a", std::string(100, 'v'), "b", "vv"}, resp::ok());
  note({"MGET", "b", "c", "absent"}, "*3\r\n" + resp::bulk("vvv") + resp::bulk("vvvvv") + "$-1\r\n", 1);
  note({"SET", "a", "v"}, resp::ok(), 1);
  note({"SET", "refused", "v"}, resp::error("OOM"));
  note({"EVAL", "return ARGV[1]", "1", "d", "vvvv"}, resp::bulk("vvvv"));
  note({"SUNION", "e", "f"}, "*1\r\n" + resp::bulk("vvvvvvvv"));
  CHECK(figures(Measure::size) == Figures{{"a", 100}, {"b", 3}, {"c", 5}, {"d", 4}});
  CHECK(figures(Measure::requests).size() == 8);
  CHECK(worst(Measure::bytes).at(0).key == "a");
}

TEST_CASE_METHOD(Threads, "sketch: long names are cut, and kept apart") {
  const std::string start(100'000, 'k');
  for (const char* end : {"a", "b", "a"}) note({"GET", start + end});
  const auto rows = worst(Measure::requests);
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].key == start.substr(0, hot::longest_key) + "...");
  CHECK(rows[0].figure == 2);
}

TEST_CASE_METHOD(Threads, "sketch: samples find the worst keys among 200,000 others") {
  const std::string heavy = resp::bulk(std::string(20'000, 'v'));
  for (int i = 0; i < 200'000; ++i) {
    now += 10us;
    note({"GET", "hay" + std::to_string(i)});
    if (i % 50 == 0) note({"GET", "needle"});
    if (i % 1000 == 0) note({"GET", "heavy"}, heavy);
    if (i == 190'000) note({"GET", "once"}, resp::bulk(std::string(70'000, 'v')));
  }
  const hot::Row by_requests = worst(Measure::requests).at(0);
  CHECK(by_requests.key == "needle");
  CHECK(by_requests.figure == Approx(2000).epsilon(0.25));
  const hot::Row by_bytes = worst(Measure::bytes).at(0);
  CHECK(by_bytes.key == "heavy");
  CHECK(by_bytes.figure == Approx(2'000'000).epsilon(0.1));
  CHECK(worst(Measure::size).at(0).key == "once");
  CHECK(worst(Measure::size).at(1).key == "heavy");
  CHECK(worst(Measure::requests).size() <= 256);

  // The long skips of a busy second end with it.
  now += 20s;
  note({"GET", "quiet"});
  CHECK(worst(Measure::requests).at(0).key == "quiet");
}
