#include "upkeep/sampler.hpp"

#include <catch2/catch.hpp>
#include <map>
#include <vector>

namespace keyfan::server {
namespace {

using namespace std::chrono_literals;

/// Judges keys by a list of answers for each; a negative one is a failure.
struct Court {
  io::Task<double> judge(std::string key) {
    CHECK(running.insert(key).second);
    most_running = std::max(most_running, running.size());
    if (key == "busy" && answers[key].size() == 2) sampler.sample(key);
    co_await io::sleep(loop, key == "busy" ? 50ms : 1ms);
    running.erase(key);

    std::vector<double>& left = answers[key];
    if (left.empty()) FAIL_CHECK(key << " was judged once too often");
    if (left.empty()) co_return 0.0;
    const double answer = left.front();
    left.erase(left.begin());
    if (std::ranges::all_of(answers, [](const auto& each) { return each.second.empty(); })) {
      loop.after(400ms, [this] { loop.stop(); });
    }
    if (answer < 0) co_await io::fail("ERR staged");
    co_return answer;
  }

  io::Loop loop;
  upkeep::Sampler sampler{loop, [this](std::string key) { return judge(std::move(key)); }};
  std::map<std::string, std::vector<double>> answers;
  std::set<std::string> running;
  std::size_t most_running = 0;
};

TEST_CASE_METHOD(Court, "sampler: keys are judged a few at once, and again only for a reason") {
  answers = {
      {"small", {0.1}}, {"growing", {0.6, 0.9, 0.9}}, {"failing", {-1, -1, 0.1}}, {"busy", {0.1, 0.1}}};
  for (int i = 0; i < 50; ++i) answers[std::to_string(i)] = {0};
  for (int repeat = 0; repeat < 3; ++repeat) {
    for (const auto& each : answers) sampler.sample(each.first);
  }
  loop.after(30ms, [this] {
    CHECK(most_running == 0);
    sampler.hold(false);
  });
  loop.after(60s, [this] { loop.stop(); });
  loop.run();

  for (const auto& [key, left] : answers) CHECK(left.empty());
  CHECK(most_running == 4);
}

}  // namespace
}  // namespace keyfan::server
