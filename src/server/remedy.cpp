#include "server/remedy.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "advice/suggestion.hpp"
#include "cluster/command_table.hpp"
#include "hot/ranking.hpp"

namespace keyfan::server {
namespace {

using advice::Problem;
using hot::Measure;

std::optional<Problem> as_big(const cluster::CommandInfo& command) {
  constexpr std::array<std::pair<std::string_view, Problem>, 6> types{{
      {"@hash", Problem::big_hash},
      {"@set", Problem::big_set},
      {"@sortedset", Problem::big_zset},
      {"@list", Problem::big_list},
      {"@bitmap", Problem::big_bitmap},
      {"@string", Problem::big_string},
  }};
  // SORT is of several types.
  if (command.name.starts_with("sort")) return std::nullopt;
  for (const auto& [category, problem] : types) {
    if (command.has(category)) return problem;
  }
  return std::nullopt;
}

Problem as_read(const cluster::CommandInfo& command, Measure measure) {
  const bool is_cacheable = !command.has("nondeterministic_output");
  if (measure == Measure::bytes || !is_cacheable) return Problem::hot_bytes;
  return command.name == "zrange" || command.name == "zrevrange" ? Problem::hot_ranking : Problem::hot_reads;
}

const cluster::CommandInfo* command_of(const hot::Row& row, const cluster::CommandTable* commands) {
  return commands != nullptr ? commands->named(row.command) : nullptr;
}

/// For a row of sizes. Nothing unless the rule's defaults would split a key with that one value.
std::optional<Problem> as_too_big(const hot::Row& row, const cluster::CommandTable* commands) {
  const cluster::CommandInfo* command = command_of(row, commands);
  const std::optional<Problem> big = command != nullptr ? as_big(*command) : std::nullopt;
  if (!big) return std::nullopt;
  config::Rule rule;
  advice::add_remedy(rule, *big);
  const bool is_string = big == Problem::big_string || big == Problem::big_bitmap;
  return row.figure >= static_cast<double>(is_string ? rule.layout.part_size : rule.split_size)
             ? big
             : std::nullopt;
}

/// A strategy against `big` takes the place of any against `problem`.
std::string rule_against(Problem problem, std::string_view key, std::optional<Problem> big = std::nullopt) {
  config::Rule rule = advice::suggest_rule(key, problem);
  if (big) advice::add_remedy(rule, *big);
  if (key.size() > hot::longest_key) {
    // Only the start of the name is known.
    rule.match = {advice::escape_glob(key.substr(0, hot::longest_key / 2)) + "*"};
  }
  return "- " + advice::rule_line(rule);
}

}  // namespace

Remedy remedy_for(const hot::Row& row, Measure measure, std::span<const hot::Row> largest,
                  const cluster::CommandTable* commands) {
  const cluster::CommandInfo* command = command_of(row, commands);
  if (command == nullptr || command->has("@scripting")) return {"", "No rule helps a key that scripts use."};
  if (measure == Measure::size) {
    if (const auto big = as_too_big(row, commands)) return {rule_against(*big, row.key)};
    return {"", "`keyfan advise` tells whether a rule would split it."};
  }
  if (2 * row.written <= row.figure) {
    const auto sized = std::ranges::find(largest, row.hash, &hot::Row::hash);
    const auto big = sized != largest.end() ? as_too_big(*sized, commands) : std::nullopt;
    return {rule_against(as_read(*command, measure), row.key, big)};
  }
  const std::optional<Problem> big = as_big(*command);
  if (big != Problem::big_hash && big != Problem::big_set && big != Problem::big_zset)
    return {"",
            "It is mostly written, and no rule spreads such writes: have the application use several keys."};
  std::string rule = rule_against(*big, row.key);
  return {rule.insert(rule.size() - 1, ", split_at: 0")};
}

}  // namespace keyfan::server
