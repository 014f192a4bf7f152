#include "server/key_warnings.hpp"

#include <array>
#include <cmath>
#include <optional>

#include "cluster/command_table.hpp"
#include "config/load.hpp"
#include "hot/ranking.hpp"
#include "hot/suggestion.hpp"
#include "io/log.hpp"
#include "server/hot_keys.hpp"
#include "server/shared.hpp"

namespace keyfan::server {
namespace {

using namespace std::chrono_literals;
using hot::Measure;
using hot::Problem;

constexpr std::size_t most_remembered = 10'000;
constexpr int most_a_minute = 10;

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
  if (key.size() <= hot::longest_key) return hot::suggest_rule(key, problem);
  // Only the start of the name is known.
  config::Rule rule;
  rule.name = hot::rule_name("long", key);
  rule.match = {hot::escape_glob(key.substr(0, hot::longest_key / 2)) + "*"};
  hot::add_remedy(rule, problem);
  return hot::rule_line(rule);
}

std::string advice(const hot::Row& row, Measure measure, const cluster::CommandInfo* command) {
  if (command == nullptr || command->has("@scripting")) return "No rule helps a key that scripts use.";
  const std::string helps = "This rule would help: - ";
  const std::optional<Problem> big = as_big(*command);
  if (measure == Measure::size)
    return big ? helps + rule_against(*big, row.key) : "`keyfan advise` tells whether a rule can split it.";
  if (2 * row.written <= row.figure) return helps + rule_against(as_read(*command, measure), row.key);
  if (big != Problem::big_hash && big != Problem::big_set && big != Problem::big_zset)
    return "It is mostly written, and no rule spreads such writes: have the application use several keys.";
  std::string rule = rule_against(*big, row.key);
  return helps + rule.insert(rule.size() - 1, ", split_at: 0");
}

std::string finding(const hot::Row& row, Measure measure) {
  const std::string figure = std::to_string(std::llround(row.figure));
  const std::string key = io::quoted(row.key);
  const std::string command = resp::upper_case(row.command);
  if (measure == Measure::size) return "big key " + key + ": " + figure + " bytes in one " + command + ". ";
  return "hot key " + key + ": " + figure + (measure == Measure::bytes ? " bytes" : " requests") +
         " a second, such as " + command + ". ";
}

}  // namespace

bool KeyWarnings::Logged::admit(std::uint64_t hash, io::Instant now) {
  if (now >= minute_ends_) {
    minute_ends_ = now + 1min;
    this_minute_ = 0;
  }
  if (this_minute_ == most_a_minute || !hashes_.insert(hash).second) return false;
  ++this_minute_;
  oldest_first_.push_back(hash);
  if (oldest_first_.size() > most_remembered) {
    hashes_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
  return true;
}

KeyWarnings::KeyWarnings(io::Clock& clock, const Shared& shared) : clock_(clock), shared_(shared) {
  clock_.after(1s, [this] { look(); });
}

void KeyWarnings::look() {
  const config::Thresholds thresholds = shared_.knowledge().file->settings.warn_at;
  look_at(Measure::requests, thresholds.requests, hot_);
  look_at(Measure::bytes, thresholds.bytes, hot_);
  look_at(Measure::size, thresholds.size, big_);
  clock_.after(1s, [this] { look(); });
}

void KeyWarnings::look_at(Measure measure, std::uint64_t threshold, Logged& logged) {
  const io::Instant now = clock_.now();
  for (const hot::Row& row : shared_.sketches.worst(measure, now)) {
    if (row.figure < static_cast<double>(threshold)) break;
    if (!logged.admit(row.hash, now)) continue;
    const RuleFinder rules{shared_};
    const auto commands = shared_.knowledge().commands;
    const config::Rule* rule = rules.find(row.key);
    io::log_warning(finding(row, measure) +
                    (rule != nullptr
                         ? "It already has the rule " + io::quoted(rule->name) + "."
                         : advice(row, measure, commands ? commands->named(row.command) : nullptr)));
  }
}

}  // namespace keyfan::server
