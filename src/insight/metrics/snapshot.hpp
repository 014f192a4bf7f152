#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cache/autopilot/report.hpp"

namespace keyfan::metrics {

/// The longest duration in each bucket of a latency histogram. One more bucket takes the rest.
inline constexpr std::array<std::int64_t, 12> latency_bounds_us{
    100, 250, 500, 1'000, 2'500, 5'000, 10'000, 25'000, 100'000, 250'000, 1'000'000, 5'000'000};

/// What a proxy has done since its start, over all its threads, and what it holds now.
/// Rule names and keys may hold any bytes.
struct Snapshot {
  struct Node {
    std::string address;
    bool primary = false;        ///< It owns slots.
    bool in_trouble = false;     ///< Unreachable or stalled, for any thread.
    std::uint64_t requests = 0;  ///< Redis commands, background work's too.
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
  };

  /// Commands as clients sent them, of one name under one rule.
  struct Command {
    std::string rule;  ///< Empty: under no rule.
    std::string name;  ///< As `get` or `client|list`; `unknown` for all that Redis does not know.
    std::uint64_t requests = 0;
    std::uint64_t errors = 0;
    std::uint64_t fan_out = 0;  ///< The Redis commands that were sent for them.
    /// Not cumulative. Requests that may block are left out.
    std::array<std::uint64_t, latency_bounds_us.size() + 1> latency{};
    std::chrono::nanoseconds latency_sum{};
  };

  /// The sums over a rule's commands.
  struct Rule {
    std::string name;  ///< Empty: under no rule.
    std::uint64_t requests = 0;
    std::uint64_t errors = 0;
    std::uint64_t fan_out = 0;
    std::uint64_t cache_hits = 0;  ///< Reads answered from what `cache` or `top` keeps.
    std::uint64_t cache_misses = 0;
  };

  /// What an observing rule has counted.
  struct Observed {
    std::string rule;
    std::uint64_t commands = 0;
    std::uint64_t big_keys = 0;
    std::uint64_t whole_keys = 0;
    /// By command, as KEYFAN RULES names it.
    std::map<std::string, std::int64_t> refusals;
    std::map<std::string, std::int64_t> whole_uses;
    std::map<std::string, std::int64_t> scripts;
  };

  /// One that this proxy is making now.
  struct Move {
    std::string key;
    std::string rule;
    std::string kind;   ///< Of the data: `hash`, `list` and so on.
    std::string stage;  ///< A word, as `copying`.
    std::chrono::system_clock::time_point started;
  };

  /// One that this proxy's clients have used.
  struct Database {
    unsigned number = 0;
    std::uint64_t requests = 0;
    // The rest are estimates, and not known for database 0.
    std::string node;
    std::uint64_t keys = 0;
    std::uint64_t bytes = 0;
    std::uint64_t share = 0;  ///< The bytes beyond which it draws a warning.
  };

  struct Janitor {
    std::uint64_t passes = 0;
    std::uint64_t failures = 0;
    std::uint64_t entries_checked = 0;
    std::uint64_t layouts_retired = 0;
    std::uint64_t strays_removed = 0;
  };

  std::chrono::system_clock::time_point started;
  std::vector<Node> nodes;        ///< By address.
  std::vector<Command> commands;  ///< By rule and name.
  std::vector<Rule> rules;        ///< By name.
  std::vector<Observed> observed;
  std::vector<Database> databases;  ///< By number.
  std::uint64_t moved_redirects = 0;
  std::uint64_t ask_redirects = 0;
  std::uint64_t moves_done = 0;
  std::uint64_t moves_failed = 0;
  std::vector<Move> moves;  ///< Oldest first.
  Janitor janitor;
  std::uint64_t keys_damaged = 0;
  std::uint64_t clients = 0;
  std::uint64_t max_clients = 0;
  std::uint64_t buffer_bytes = 0;
  std::uint64_t cache_bytes = 0;
  cache::autopilot::Account absorbed;
  std::uint64_t absorbed_keys = 0;
};

/// In Prometheus's text format, version 0.0.4.
std::string prometheus_text(const Snapshot& snapshot);

}  // namespace keyfan::metrics
