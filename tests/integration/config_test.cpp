#include <catch2/catch.hpp>

#include <cstddef>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/glob.hpp"
#include "support/files.hpp"
#include "support/paths.hpp"
#include "support/process.hpp"
#include "support/redis.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;

TEST_CASE("check lists rules on stdout and warnings on stderr") {
  const TempDir dir;
  const std::string path = dir.write("a.yaml", R"(cluster: {seeds: 127.0.0.1:7000}
rules:
  - {name: all, match: "*", strategy: replicated}
  - {name: late, match: "a:*"}
)");
  const Outcome outcome = run({keyfan_binary(), "check", "--config", path});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, Contains("rule all: \"*\" -> replicated, copies 15") && !Contains("warning"));
  CHECK_THAT(outcome.err, Contains("a.yaml:4: warning"));
}

TEST_CASE("mistakes in the file or the command line exit 2") {
  const TempDir dir;
  const Outcome mistake = run({keyfan_binary(), "check", "--config", dir.write("a.yaml", "\nthread: 2")});
  CHECK(mistake.status == 2);
  CHECK(mistake.out.empty());
  CHECK_THAT(mistake.err, Contains("a.yaml:2: ") && Contains("\"threads\""));

  const Outcome typo = run({keyfan_binary(), "chekc"});
  CHECK(typo.status == 2);
  CHECK_THAT(typo.err, Contains("did you mean \"check\"?"));

  CHECK(run({keyfan_binary(), "check", "--config", dir.path("absent.yaml")}).status == 2);
  CHECK(run({keyfan_binary(), "check"}).status == 2);
  CHECK(run({keyfan_binary(), "--help"}).status == 0);
  CHECK_THAT(run({keyfan_binary(), "--version"}).out, Catch::StartsWith("keyfan "));
}

TEST_CASE("random globs select the keys that KEYS selects") {
  std::mt19937 random(3);
  const auto text = [&](std::string_view alphabet, std::size_t longest) {
    std::string result(1 + (random() % longest), ' ');
    for (char& c : result) c = alphabet[random() % alphabet.size()];
    return result;
  };
  Redis redis;
  std::set<std::string> keys;
  while (keys.size() < 200) keys.insert(text("aabbc*[]^-\\\xe9", 4));
  for (const std::string& key : keys) redis.must("SET", key, 1);

  for (int round = 0; round < 3000; ++round) {
    const std::string glob = text("abc**?[[]]^-\\\xe9", 7);
    std::vector<std::string> selected;
    for (const std::string& key : keys) {
      if (config::glob_match(glob, key)) selected.push_back(key);
    }
    CAPTURE(glob);
    REQUIRE(selected == redis.keys(glob));
  }
}

}  // namespace
}  // namespace keyfan::test
