#include "insight/advice/suggestion.hpp"

#include <catch2/catch.hpp>

#include <random>
#include <string>
#include <vector>

#include "config/glob.hpp"
#include "config/load.hpp"
#include "config/matcher.hpp"
#include "config/words.hpp"
#include "support/files.hpp"

namespace keyfan::advice {
namespace {

using namespace std::string_literals;

config::Rule load_line(const test::TempDir& dir, const std::string& line) {
  REQUIRE(line.find_first_of("\n\r\0"s) == std::string::npos);
  const std::string file = "cluster: {seeds: [127.0.0.1:7000]}\nrules:\n  - " + line + "\n";
  return config::load(dir.write("keyfan.yaml", file)).settings.rules.at(0);
}

TEST_CASE("suggestion: each problem has its rule") {
  CHECK(rule_line(suggest_rule("cart:17", Problem::big_hash)) ==
        R"({name: big-ecfb0b85, match: "cart:17", strategy: bucketed_hash})");
  CHECK(rule_line(suggest_rule("flags", Problem::hot_reads)) ==
        R"({name: hot-c16186ba, match: "flags", cache: {ttl: 1s}})");
  const test::TempDir dir;
  const auto rule = [&](Problem problem) { return load_line(dir, rule_line(suggest_rule("k", problem))); };
  CHECK(rule(Problem::big_set).strategy == config::Strategy::bucketed_set);
  CHECK(rule(Problem::big_list).strategy == config::Strategy::segmented_list);
  CHECK(rule(Problem::big_string).strategy == config::Strategy::chunked_string);
  CHECK(rule(Problem::big_bitmap).strategy == config::Strategy::sharded_bitmap);
  CHECK(rule(Problem::hot_bytes).strategy == config::Strategy::replicated);
  CHECK(rule(Problem::hot_ranking).top);
}

TEST_CASE("suggestion: any name is read back as a glob that matches only it") {
  const std::vector<std::string> pieces{"*",
                                        "?",
                                        "[",
                                        "]",
                                        "\\",
                                        "\"",
                                        "'",
                                        "$",
                                        "{",
                                        "}",
                                        "${HOME}",
                                        ",",
                                        " ",
                                        "*, ",
                                        "\n",
                                        "\r",
                                        "\t",
                                        "\0"s,
                                        "\x02",
                                        "\x03",
                                        "#",
                                        ": ",
                                        "\xff",
                                        "\xc2",
                                        "\u0085",
                                        "\u00a0",
                                        "\u2028",
                                        "\ufeff",
                                        "\x7f",
                                        "“",
                                        "«",
                                        "é",
                                        "😀",
                                        "a",
                                        "-",
                                        "^",
                                        "!",
                                        "&",
                                        "null",
                                        "---",
                                        "\xed\xa0\x80",
                                        "\xc0\x80"};
  std::vector<std::string> names{"", std::string(1024, 'x')};
  names.insert(names.end(), pieces.begin(), pieces.end());
  std::mt19937 random(5);
  while (names.size() < 800) {
    std::string name;
    for (auto left = 2 + random() % 5; left > 0; --left) name += pieces[random() % pieces.size()];
    names.push_back(name);
  }
  const test::TempDir dir;
  for (const std::string& name : names) {
    const std::string line = rule_line(suggest_rule(name, Problem::big_hash));
    INFO(config::quote(name) << " as " << line);
    const config::Rule rule = load_line(dir, line);
    const config::Matcher matcher({&rule, 1});
    REQUIRE(matcher.find(name));
    // All is literal, but for a class that holds white space at the end.
    const config::GlobParts parts = config::split_glob(rule.match.at(0));
    if (parts.rest == "[ ]" || parts.rest == "[\n]") {
      REQUIRE(parts.prefix + parts.rest[1] == name);
    } else {
      REQUIRE(parts.rest.empty());
      REQUIRE(parts.prefix == name);
    }
  }
}

TEST_CASE("suggestion: a name too long for a glob is matched by its two ends") {
  const test::TempDir dir;
  for (const std::string piece : {"x", "*", "é", "\x80", ", ", "${"}) {
    std::string name;
    while (name.size() < 1100) name += piece;
    const std::string glob = load_line(dir, rule_line(suggest_rule(name, Problem::hot_reads))).match.at(0);
    CHECK(config::glob_match(glob, name));
    CHECK_FALSE(config::glob_match(glob, "y" + name));
    CHECK_FALSE(config::glob_match(glob, name + "y"));
  }
}

TEST_CASE("suggestion: the loader takes !!binary only as base64, and only for a glob") {
  const test::TempDir dir;
  CHECK(load_line(dir, R"({name: a, match: !!binary "/yo="})").match.at(0) == "\xff*");
  CHECK_THROWS_WITH(load_line(dir, R"({name: a, match: !!binary "a:*"})"), Catch::Contains("not base64"));
  CHECK_THROWS_WITH(load_line(dir, R"({name: !!binary "YQ==", match: a})"), Catch::Contains("only a glob"));
}

}  // namespace
}  // namespace keyfan::advice
