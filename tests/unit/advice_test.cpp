#include <catch2/catch.hpp>

#include <boost/locale/encoding_utf.hpp>
#include <random>
#include <string>
#include <vector>

#include "config/load.hpp"
#include "config/matcher.hpp"
#include "insight/advice/audit.hpp"
#include "insight/advice/rule_file.hpp"
#include "io/rate_limit.hpp"
#include "support/files.hpp"

namespace keyfan::advice {
namespace {

using namespace std::string_literals;
using Catch::Contains;
using config::Strategy;

Key big(std::string name, std::string type = "hash") {
  return {std::move(name), std::move(type), 9'000'000, 2'000'000};
}
Key small(std::string name, std::string type = "string") { return {std::move(name), std::move(type), 72, 8}; }
Key busy(Key key, std::uint64_t requests, std::uint64_t traffic = 0) {
  key.requests = requests;
  key.traffic = traffic;
  return key;
}

/// The advice for some keys, and what the loader makes of it behind the `existing` rules.
struct Advice {
  explicit Advice(const std::vector<Key>& keys, const std::string& existing = "") {
    const test::TempDir dir;
    const std::string main = "cluster: {seeds: [127.0.0.1:7000]}\nrules: [" + existing + "]\n";
    Standing standing{config::load(dir.write("keyfan.yaml", main)).settings.rules, {}, {"big-c00dbbc9"}};
    Census census;
    std::vector<Key> named;
    for (const Key& key : keys) {
      census.add(key);
      if (key.requests > 0) named.push_back(key);
    }
    Findings findings = find_problems(census, named, standing, {});
    Audit audit{findings.all};
    for (const Key& key : keys) audit.add(key.name, audit.needs_type(key.name) ? key.type : "");
    audit.add_to(findings.all);
    text = rule_file(findings, standing, {});

    INFO(text);
    dir.write("advice.yaml", text);
    const config::Loaded loaded = config::load(dir.write("keyfan.yaml", main + "include: [advice.yaml]\n"));
    CHECK(loaded.warnings.empty());
    rules.assign(loaded.settings.rules.begin() + standing.file.size(), loaded.settings.rules.end());
  }

  [[nodiscard]] config::Rule of(std::string_view name) const {
    const auto place = config::Matcher{rules}.find(name);
    return place ? rules[*place] : config::Rule{};
  }

  std::string text;
  std::vector<config::Rule> rules;
};

TEST_CASE("advice: ids, dates and hash tags become wildcards") {
  const std::vector<std::pair<std::string, Globs>> cases{
      {"cart:17", {"cart:*"}},
      {"api:v2:cart:17:items", {"api:v2:cart:*:items"}},
      {"blob/9f86d081884c7d65", {"blob/*"}},
      {"job-123e4567-e89b-12d3-a456-426614174000-log", {"job-*-log"}},
      {"active:2031-05-17", {"active:*"}},
      {"cart:{ann}", {"cart:{*}"}},
      {"{user:17}:cart", {"{user:*}:cart"}},
      {"item7", {"item[0-9]*[0-9]", "item[0-9]"}},
      {"17:cart", {"[0-9]*:cart"}},
      {"a*b:17", {"a\\*b:*"}},
      {"page:home", {"page:home"}},
      {"12345", {"12345"}},
  };
  for (const auto& [name, globs] : cases) CHECK(Advice({big(name)}).of(name).match == globs);
}

TEST_CASE("advice: a segment that varies much is a wildcard, and one that names a kind is not") {
  std::vector<Key> keys{big("inbox:ann:mail"), big("app:users:1")};
  for (char c = 'g'; c <= 'z'; ++c) {
    keys.push_back(small("inbox:"s + c + c + ":mail", "hash"));
    for (const char* id : {":1", ":2", ":3"}) keys.push_back(small("app:"s + c + c + id, "hash"));
  }
  const Advice advice{keys};
  CHECK(advice.of("inbox:ann:mail").match == Globs{"inbox:*:mail"});
  CHECK(advice.of("app:users:1").match == Globs{"app:users:*"});
}

TEST_CASE("advice: a pattern takes in no unrelated key") {
  const Advice narrowed{
      {big("cart:17"), small("cart:5", "hash"), small("cart:17:lock"), small("cart:config")}};
  CHECK(narrowed.of("cart:5").strategy == Strategy::bucketed_hash);
  CHECK(narrowed.of("cart:17:lock").name.empty());
  CHECK(narrowed.of("cart:config").name.empty());

  for (const Key& stranger : {small("cart:17:lock:1", "hash"), small("cart:18")}) {
    const Advice named{{big("cart:17"), stranger}};
    CHECK(named.of("cart:17").match == Globs{"cart:17"});
    CHECK_THAT(named.text, Contains("1 unrelated key, such as \"" + stranger.name));
  }
}

TEST_CASE("advice: each type gets its strategy, and a stream a comment") {
  Key bitmap = big("bits", "string");
  bitmap.is_bitmap = true;
  const Advice advice{{big("s", "set"), big("z", "zset"), big("l", "list"), big("text", "string"), bitmap,
                       big("events", "stream"), big("old"), small("few")}};
  CHECK(advice.of("s").strategy == Strategy::bucketed_set);
  CHECK(advice.of("z").strategy == Strategy::bucketed_zset);
  CHECK(advice.of("l").strategy == Strategy::segmented_list);
  CHECK(advice.of("text").strategy == Strategy::chunked_string);
  CHECK(advice.of("bits").strategy == Strategy::sharded_bitmap);
  CHECK(advice.of("old").name == "big-c00dbbc9-2");
  CHECK(advice.rules.size() == 6);
  CHECK_THAT(advice.text, Contains("\"events\" is a stream") && Contains("No strategy splits a stream"));
  CHECK(Advice({small("few")}).text == "rules: []\n");

  CHECK(looks_like_bitmap("\0\0\x10\0\0\0\x01\0"s));
  CHECK_FALSE(looks_like_bitmap("u\0t\0f\0-\0s\0i\0x\0"s));
  CHECK_FALSE(looks_like_bitmap("        <p>"));
}

TEST_CASE("advice: hot keys, and keys that are big as well") {
  const Advice advice{{busy(small("flags:1"), 5000), busy(small("banner"), 900, 50'000'000),
                       busy(small("board", "zset"), 5000), busy(small("calm"), 5), big("cart:1"),
                       busy(big("cart:2"), 5000, 50'000'000), busy(big("ranks", "zset"), 5000)}};
  CHECK(advice.of("flags:1").cache);
  CHECK(advice.of("flags:2").name.empty());
  CHECK(advice.of("banner").strategy == Strategy::replicated);
  CHECK(advice.of("board").top);
  CHECK(advice.of("calm").name.empty());
  CHECK((advice.of("cart:2").cache && advice.of("cart:2").strategy == Strategy::bucketed_hash));
  CHECK((!advice.of("cart:1").cache && advice.of("cart:1").strategy == Strategy::bucketed_hash));
  CHECK((advice.of("ranks").top && advice.of("ranks").strategy == Strategy::bucketed_zset));
}

TEST_CASE("advice: existing rules are neither repeated nor hidden") {
  const Advice advice{
      {big("cart:1"), big("tag:1", "set"), busy(small("cart:2", "hash"), 5000), big("log:1")},
      "{name: carts, match: 'cart:*', strategy: bucketed_hash}, {name: plain, match: 'tag:*'},"
      "{name: big-log, match: 'log:old:*'}"};
  REQUIRE(advice.rules.size() == 1);
  CHECK(advice.of("log:1").name == "big-log-2");
  CHECK(advice.of("log:old:1").name.empty());
  CHECK_THAT(advice.text, !Contains("cart:1") && Contains("\"plain\" matches first") &&
                              Contains("Give it `strategy: bucketed_set`") &&
                              Contains("Give it `cache: {}`"));
}

TEST_CASE("advice: it says what keeps a key whole, and `auto` is the right rule for every type") {
  const auto with = [](Key key, insight::Need need, const char* command) {
    key.whole = {need, command};
    return key;
  };
  const std::vector<Key> keys{with(big("places", "zset"), insight::Need::always, "geoadd"),
                              with(big("map"), insight::Need::by_script, "evalsha"), big("feed", "list"),
                              big("page", "string")};
  const Advice advice{keys};
  CHECK(advice.rules.size() == 3);
  CHECK(advice.of("places").strategy == Strategy::none);
  CHECK_THAT(advice.text, Contains("would only keep it whole, since it gets GEOADD") &&
                              Contains("# Check:   \"map\": EVALSHA leaves it split only if") &&
                              Contains("WATCH, FCALL, a script, PF*, LCS, MULTI") && !Contains("Refuses"));

  const Advice under_auto{keys, "{name: all, match: '*', strategy: auto}"};
  CHECK(under_auto.rules.empty());
  CHECK_THAT(under_auto.text,
             Contains("The right rule is there for 3 keys") && Contains("since it gets GEOADD"));
}

TEST_CASE("advice: only a crowd of tiny strings without TTL, in many slots, is packed") {
  std::vector<Key> keys{big("user.0", "string")};
  for (int i = 1; i <= 55'000; ++i) {
    const std::string id = std::to_string(i);
    keys.push_back(small("user." + id));
    keys.push_back(small("{one}:slot:" + id));
    keys.emplace_back(small("session:" + id)).expires = true;
    if (i < 5000) keys.push_back(small("few:" + id));
  }
  const Advice advice{keys};
  CHECK(advice.rules.size() == 2);
  CHECK(advice.of("user.0").strategy == Strategy::chunked_string);
  CHECK(advice.of("user.7").strategy == Strategy::packed_strings);
  CHECK(advice.of("user.7").layout.expected_keys == 120'000);
}

TEST_CASE("advice: a census stays bounded, and keeps the biggest keys") {
  Census census;
  for (std::uint64_t i = 0; i < 40'000; ++i) census.add({std::to_string(i), "set", 2'000'000 + i, 9});
  CHECK(census.sample().size() == Census::most_sampled);
  CHECK(census.weight() == Approx(2).epsilon(0.05));
  CHECK(census.big().size() == Census::most_big);
  CHECK(census.big().begin()->second.name == "30000");
}

TEST_CASE("advice: odd names leave the file valid, and are matched") {
  const std::vector<std::string> pieces{"*",    "?",  "[",   "\\", "\"",  "${A}", "$",      "{",
                                        "}",    ", ", " ",   ":",  "17",  "\n",   "\u2028", "\xff",
                                        "\xe2", "\r", "\0"s, "é",  "key", "-"};
  std::mt19937 random(3);
  for (int round = 0; round < 15; ++round) {
    std::vector<Key> keys{big(""), big(std::string(5000, '*'))};
    while (keys.size() < 12) {
      std::string name;
      for (auto left = 1 + random() % 6; left > 0; --left) name += pieces[random() % pieces.size()];
      keys.push_back(big(name));
    }
    const Advice advice{keys};
    INFO(advice.text);
    REQUIRE(boost::locale::conv::utf_to_utf<char>(advice.text) == advice.text);
    REQUIRE(advice.text.find_first_of("\r\0"s) == std::string::npos);
    REQUIRE(advice.text.find("\u2028") == std::string::npos);
    for (const Key& key : keys) REQUIRE(advice.of(key.name).strategy == Strategy::bucketed_hash);
  }
}

TEST_CASE("advice: the rate limit spaces work out, and saves up no credit") {
  using namespace std::chrono_literals;
  struct StillClock final : io::Clock {
    [[nodiscard]] io::Instant now() const override { return time; }
    void after(io::Duration delay, std::function<void()> /*action*/) override { delays.push_back(delay); }
    io::Instant time{1h};
    std::vector<io::Duration> delays;
  } clock;
  io::RateLimit limit{clock, 100};
  for (const auto pause : {0ms, 100ms, 0ms, 60'000ms, 0ms}) {
    clock.time += pause;
    limit.take(50).await_suspend(std::noop_coroutine());
  }
  CHECK(clock.delays == std::vector<io::Duration>{0ms, 400ms, 900ms, 0ms, 500ms});
}

}  // namespace
}  // namespace keyfan::advice
