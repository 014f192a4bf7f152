#include <catch2/catch.hpp>

#include <algorithm>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "config/glob.hpp"
#include "config/matcher.hpp"

namespace keyfan::config {
namespace {

std::string random_text(std::mt19937& random, std::string_view alphabet, std::size_t longest) {
  std::string text(1 + (random() % longest), ' ');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

TEST_CASE("globs match as in Redis") {
  struct Case {
    std::string_view pattern;
    std::string_view text;
    bool matches;
  };
  const std::vector<Case> cases{
      {"cart:*", "cart:", true}, {"cart:*", "Cart:1", false},
      {"a*b*c", "abxbc", true},  {"a*b", "abx", false},
      {"a?c", "abc", true},      {"a?", "a", false},
      {"[a-c]", "b", true},      {"[c-a]", "b", true},
      {"[^a-c]", "b", false},    {"[!a]", "b", false},
      {"[]", "]", false},        {"[^]", "x", true},
      {"[\\]]", "]", true},      {"[ab", "b", true},
      {"[", "[", false},         {"[a-]", "^", true},
      {"[a-]", "-", false},      {"a\\*", "a*", true},
      {"a\\*", "ab", false},     {"a\\?", "ab", false},
      {"a\\", "a\\", true},      {"", "", true},
      {"*", "", false},          {"", "a", false},
      {"a**", "a", true},
  };
  for (const auto& [pattern, text, matches] : cases) {
    CAPTURE(pattern, text);
    CHECK(glob_match(pattern, text) == matches);
  }
  CHECK(glob_match("a?b", std::string_view("a\0b", 3)));
}

TEST_CASE("a glob with many stars fails without trying every split") {
  std::string pattern;
  for (int i = 0; i < 200; ++i) pattern += "*a";
  CHECK_FALSE(glob_match(pattern + "b", std::string(10'000, 'a')));
}

TEST_CASE("a glob covers another only if it matches all of its keys") {
  CHECK(glob_covers("a*", "ab*"));
  CHECK(glob_covers("*:x", "a*:x"));
  CHECK(glob_covers("a[0-9]", "a[1-3]"));
  CHECK_FALSE(glob_covers("a?", "a*"));
  CHECK_FALSE(glob_covers("a[0-9]", "a?"));

  std::mt19937 random(1);
  int covered = 0;
  for (int round = 0; round < 20'000; ++round) {
    const std::string wide = random_text(random, "ab**?[]^\\", 4);
    const std::string narrow = random_text(random, "aabb*?[]^\\", 4);
    if (!glob_covers(wide, narrow)) continue;
    ++covered;
    for (int i = 0; i < 30; ++i) {
      const std::string key = random_text(random, "aabb*]", 4);
      if (glob_match(narrow, key) && !glob_match(wide, key)) FAIL(wide << " " << narrow << " " << key);
    }
  }
  CHECK(covered > 500);
}

TEST_CASE("the matcher finds the rule that trying each in turn finds") {
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    std::vector<Rule> rules(random() % 12);
    for (Rule& rule : rules) {
      rule.match = {random_text(random, "aaabbb*?[]\\", 6), random_text(random, "aaabbb*", 6)};
    }
    const Matcher matcher(rules);
    for (int i = 0; i < 50; ++i) {
      const std::string key = random_text(random, "aaabbb*", 7);
      const auto matches = [&](const std::string& glob) { return glob_match(glob, key); };
      const auto first = std::ranges::find_if(
          rules, [&](const Rule& rule) { return std::ranges::any_of(rule.match, matches); });
      CAPTURE(round, key);
      REQUIRE(matcher.find(key).value_or(rules.size()) == static_cast<std::size_t>(first - rules.begin()));
    }
  }
}

TEST_CASE("a star rule matches the empty key") {
  const std::vector<Rule> rules{{.match = {"?*"}}, {.match = {"*"}}};
  CHECK(Matcher(rules).find("") == 1U);
  CHECK_FALSE(Matcher({}).find("").has_value());
}

}  // namespace
}  // namespace keyfan::config
