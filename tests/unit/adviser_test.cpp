#include "insight/advice/adviser.hpp"

#include <catch2/catch.hpp>

#include "config/bigness.hpp"

namespace keyfan::advice {
namespace {

TEST_CASE("adviser: a key's size and use decide its rule") {
  const auto advice_for = [](const Key& key) {
    const Diagnosis found = diagnose(key, is_hot(key, {}), {});
    config::Rule rule{.name = "r", .match = {"k"}};
    if (found.split) add_remedy(rule, *found.split);
    if (found.heat) add_remedy(rule, *found.heat);
    return found.split || found.heat ? rule_line(rule).substr(22) : std::string{found.otherwise};
  };
  constexpr std::uint64_t flood = 100 << 20;
  CHECK(advice_for({.type = "hash", .length = 5000}).empty());
  CHECK(advice_for({.type = "hash", .length = 5001}) == "strategy: bucketed_hash}");
  CHECK(advice_for({.type = "hash", .length = 9, .requests = 500, .use = Use::writes}) ==
        "strategy: bucketed_hash, split_at: 0}");
  CHECK(advice_for({.type = "hash", .length = 9, .requests = 500, .use = Use::reads}) == "cache: {ttl: 1s}}");
  CHECK(advice_for({.type = "set", .length = 9, .requests = 500, .use = Use::varying_reads}) ==
        "strategy: replicated}");
  CHECK(advice_for({.type = "string", .length = 99'000, .traffic = flood, .use = Use::reads}) ==
        "strategy: replicated}");
  CHECK(advice_for({.type = "string", .length = 2 << 20, .traffic = flood, .use = Use::reads}) ==
        "strategy: chunked_string, cache: {ttl: 1s}}");
  CHECK(
      advice_for({.type = "zset", .length = 9, .requests = 500, .use = Use::rankings}).starts_with("top: "));
  CHECK(advice_for({.type = "zset", .length = 9, .requests = 500, .use = Use::reads}).starts_with("cache: "));
  CHECK(advice_for({.type = "string", .length = 9, .requests = 500, .use = Use::writes})
            .starts_with("It is mostly written"));
  CHECK(advice_for({.type = "hash", .length = 5001, .use = Use::scripts}).starts_with("No rule helps"));
}

TEST_CASE("bigness: a string is big beyond its rule's part, or else beyond split_size") {
  CHECK(config::Bigness{config::default_rule(config::Strategy::chunked_string)}.of_string(64 << 10) == 1);
  CHECK(config::Bigness{config::Rule{}}.of_string(1 << 20) == 1);
}

}  // namespace
}  // namespace keyfan::advice
