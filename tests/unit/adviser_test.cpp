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
    return found.split || found.heat ? rule_line(rule).substr(22) : found.remark;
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
  CHECK(advice_for({.type = "hash", .length = 5001, .requests = 500, .use = Use::scripts}) ==
        "strategy: bucketed_hash}");
  CHECK(advice_for({.type = "hash", .length = 9, .requests = 500, .use = Use::scripts})
            .starts_with("It mostly gets scripts"));
}

TEST_CASE("adviser: no split is suggested that the key's commands would undo") {
  using insight::Need;
  const auto found_for = [](const Key& key) { return diagnose(key, is_hot(key, {}), {}); };
  const Diagnosis watched = found_for(
      {.type = "hash", .length = 5001, .requests = 500, .use = Use::reads, .whole = {Need::always, "watch"}});
  CHECK((!watched.split && watched.stays_whole && watched.heat == Problem::hot_reads));
  CHECK(watched.remark == "A splitting rule would only keep it whole, since it gets WATCH.");

  const Diagnosis written = found_for(
      {.type = "set", .length = 9, .requests = 500, .use = Use::writes, .whole = {Need::in_multi, "del"}});
  CHECK((!written.split && !written.heat));
  CHECK_THAT(written.remark,
             Catch::Contains("DEL inside MULTI") && Catch::Contains("`transactions: relaxed`"));

  const Diagnosis scripted =
      found_for({.type = "hash", .length = 5001, .whole = {Need::by_script, "evalsha"}});
  CHECK(scripted.split == Problem::big_hash);
  CHECK_THAT(scripted.remark, Catch::Contains("only if the script names a single element"));
  CHECK(found_for({.type = "list", .length = 5001, .whole = {Need::by_script, "evalsha"}}).stays_whole);
  CHECK(found_for({.type = "hash", .length = 9, .whole = {Need::always, "watch"}}).remark.empty());
}

TEST_CASE("bigness: a string is big beyond its rule's part, or else beyond split_size") {
  CHECK(config::Bigness{config::default_rule(config::Strategy::chunked_string)}.of_string(64 << 10) == 1);
  CHECK(config::Bigness{config::Rule{}}.of_string(1 << 20) == 1);
}

}  // namespace
}  // namespace keyfan::advice
