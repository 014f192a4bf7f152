#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "io/task.hpp"
#include "rules/rule_set.hpp"

namespace keyfan::rules {

constexpr std::string_view record_key = "keyfan:record";

enum class RuleState : std::uint8_t {
  announced,  ///< Read both forms, write plain: some proxy may not know the rule yet.
  active,
  draining,  ///< As announced, while its data moves out.
  removed,   ///< A tombstone, which keeps the number from being used, and proxies from adding the name.
};
std::string_view name_of(RuleState state);

/// The error for data whose rule is neither in the record nor in the file. `finding` says which.
io::Failure lost_record(std::string_view finding);

struct RecordedRule {
  std::uint32_t number = 0;
  std::string name;
  RuleState state = RuleState::announced;
  std::uint64_t since = 0;  ///< The version of the record in which it entered this state.
  config::Strategy strategy = config::Strategy::none;
  std::vector<std::string> match;
  config::Layout layout;
  bool migrated = false;  ///< See LiveRule.
  /// It has been draining for a step, so only a proxy that was paused could still want to split a key.
  bool closed = false;
  /// A grouping rule has drained, and its notes on which strings mirror a field are still to be cleared.
  bool mirrored = false;
  std::vector<std::string> except{};  ///< See config::Rule.

  bool operator==(const RecordedRule&) const = default;
};

/// Every rule under which the cluster has stored data, in the order in which they match. Entries are never
/// dropped. A change raises the version first, so that it can serve as the `since` of what changes.
struct Record {
  /// The failure says why this keyfan must neither obey nor change the record.
  static io::Result<Record> parse(std::string_view text);
  /// Its first line differs from that of any other record.
  [[nodiscard]] std::string text() const;

  /// A number that no rule has had.
  [[nodiscard]] std::uint32_t next_number() const;
  /// Appends the file's rules that have a strategy and a name not yet recorded.
  void add_new(const std::vector<config::Rule>& file, RuleState state);
  /// Appends what an earlier reading had and this record has lost, by name. Changes no entry that is here.
  void restore(const Record& earlier);

  /// The rules in force for a proxy with this file.
  [[nodiscard]] std::vector<LiveRule> live(const std::vector<config::Rule>& file) const;
  /// A sentence for each point in which such a proxy obeys the record against its file.
  [[nodiscard]] std::vector<std::string> contradictions(const std::vector<config::Rule>& file) const;

  bool operator==(const Record&) const = default;

  std::uint64_t version = 0;
  /// A digest of what the latest `keyfan migrate` wants, or 0. A run that finds another's stops.
  std::uint64_t goal = 0;
  std::vector<RecordedRule> rules;
};

}  // namespace keyfan::rules
