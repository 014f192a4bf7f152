#include "server/remedy.hpp"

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

std::string rule_against(Problem problem, std::string_view key) {
  if (key.size() <= hot::longest_key) return "- " + advice::suggest_rule(key, problem);
  // Only the start of the name is known.
  config::Rule rule;
  rule.name = advice::rule_name("long", advice::alias_of(key));
  rule.match = {advice::escape_glob(key.substr(0, hot::longest_key / 2)) + "*"};
  advice::add_remedy(rule, problem);
  return "- " + advice::rule_line(rule);
}

}  // namespace

Remedy remedy_for(const hot::Row& row, Measure measure, const cluster::CommandTable* commands) {
  const cluster::CommandInfo* command = commands != nullptr ? commands->named(row.command) : nullptr;
  if (command == nullptr || command->has("@scripting")) return {"", "No rule helps a key that scripts use."};
  const std::optional<Problem> big = as_big(*command);
  if (measure == Measure::size) {
    if (big) return {rule_against(*big, row.key)};
    return {"", "`keyfan advise` tells whether a rule can split it."};
  }
  if (2 * row.written <= row.figure) return {rule_against(as_read(*command, measure), row.key)};
  if (big != Problem::big_hash && big != Problem::big_set && big != Problem::big_zset)
    return {"",
            "It is mostly written, and no rule spreads such writes: have the application use several keys."};
  std::string rule = rule_against(*big, row.key);
  return {rule.insert(rule.size() - 1, ", split_at: 0")};
}

}  // namespace keyfan::server
