#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "engine/engine.hpp"
#include "io/progress.hpp"
#include "io/rate_limit.hpp"
#include "migrate/migrate.hpp"
#include "migrate/plan.hpp"
#include "rules/record_keeper.hpp"

namespace keyfan::migration {

constexpr std::size_t keys_at_once = 16;
constexpr parts::Millis retry_gap{500};
/// Long enough for a failover, and for the move of a mover that was killed to be overdue.
constexpr parts::Millis patience = 3 * parts::owner_time;
/// The failure of whatever was planned by a record that no longer holds.
constexpr std::string_view record_changed = "the record of rules has changed";

/// What happened to one rule's keys.
struct Tally {
  std::uint64_t moved_out = 0;
  std::uint64_t dropped = 0;
  std::uint64_t reshaped = 0;
  std::uint64_t moved_in = 0;
  std::uint64_t plain = 0;
  std::string first_plain;
  bool scanned = false;  ///< For keys to move in.
};

/// What the stages of one `keyfan migrate` share: its reading of the record, and the leave to act on it.
class Run {
 public:
  Run(cluster::Sender& sender, std::vector<config::Rule> file, const MigrateOptions& given);

  /// Reads the record, and has the engine obey it. Unless this is a dry run, the first reading enters the
  /// goal in the record, and a later one gives up if another run has entered its own.
  io::Task<> read();
  [[nodiscard]] const rules::Record& record() const { return *reading_.record.value; }
  /// Compare-and-set. Fails with `record_changed` unless the record is as it was read.
  io::Task<> write(rules::Record next);
  /// Returns once the rules have been as they were read for a step, and says what it waits for.
  io::Task<> wait_for_proxies(std::string_view what);
  /// Fails with `record_changed` unless the record was as it was read, `reread_time` ago at most.
  io::Task<> confirm();

  /// Runs `attempt` until it succeeds, at the rate, and each time under a confirmed record.
  io::Task<> move(std::string key, std::function<io::Task<>()> attempt);
  /// How many keys may move at once. No more than the rate, so that none waits long for its next batch.
  [[nodiscard]] std::size_t window() const;
  /// Fails, for a cause that trying again would not cure. The first such cause is kept.
  io::Fail give_up(std::string cause);
  [[nodiscard]] const std::string& verdict() const { return verdict_; }
  /// No move starts after this, and one that is still copying is undone.
  void stop() { stopping_ = true; }
  [[nodiscard]] bool is_stopping() const { return stopping_; }
  [[nodiscard]] bool has_moves_under_way() const { return under_way_ > 0; }

  [[nodiscard]] cluster::Sender& sender() const { return engine.sender(); }
  [[nodiscard]] io::Instant now() const { return sender().clock().now(); }
  [[nodiscard]] io::Sleep sleep(io::Duration time) const { return io::sleep(sender().clock(), time); }

  const MigrateOptions options;
  Goal goal;
  parts::Recalls recalls;
  Engine engine;
  io::RateLimit limit;
  std::map<std::string, Tally> tallies;  ///< By the rule's name.
  std::set<std::string> unfinished;      ///< Keys whose judge has stopped, and asked to be called again.
  std::optional<io::Progress> progress;  ///< Of the scan under way.

 private:
  void accept(rules::Reading reading);
  io::Task<> reread();
  io::Task<> between_batches();

  rules::Reading reading_;
  io::Instant unchanged_since_ = now();
  io::Instant confirmed_until_;
  std::string verdict_;
  std::string doubt_;  ///< Why this reading could not be confirmed.
  std::size_t under_way_ = 0;
  bool has_claimed_ = false;
  bool stopping_ = false;
};

}  // namespace keyfan::migration
