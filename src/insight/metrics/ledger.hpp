#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "cluster/command_table.hpp"
#include "insight/metrics/row.hpp"
#include "rules/rule_set.hpp"

namespace keyfan::metrics {

/// One thread's Rows. They are kept by name and never removed, so they outlast rules and command tables, and
/// a pointer to one stays good. A request finds its own by two indexes.
class Ledger {
 public:
  /// One rule's rows.
  struct Sheet {
    std::vector<Row*> by_index;  ///< As in the command table; null until first used.
    std::map<std::string, Row, std::less<>> rows;
    std::string_view rule;
  };

  Ledger();

  /// Call it whenever the commands or the rules have changed, and keep the rules until the next call.
  void use(const RuleSet& rules);

  /// For a key with this `cache_rule` and this `rule` in that set, either of which may be null. Null if the
  /// key is under no rule.
  [[nodiscard]] Sheet* sheet(const config::Rule* cache_rule, const LiveRule* rule) const {
    if (cache_rule != nullptr) return of_keepers_[cache_rule - keepers_];
    // The set gives a rule from another list for a key that the file exempts.
    const std::less<> before;
    if (rule == nullptr || before(rule, recorded_.data()) ||
        !before(rule, recorded_.data() + recorded_.size()))
      return nullptr;
    return of_recorded_[rule - recorded_.data()];
  }
  /// `command` is null for one that Redis does not know.
  Row& row(Sheet* sheet, const cluster::CommandInfo* command) {
    Sheet& own = sheet != nullptr ? *sheet : *no_rule_;
    if (command != nullptr && command->index < own.by_index.size()) {
      if (Row* row = own.by_index[command->index]) return *row;
    }
    return row_by_name(own, command);
  }

  /// From any thread.
  void for_each(const std::function<void(const std::string& command, const Row& row)>& visit) const;

 private:
  Sheet& sheet_named(const std::string& rule);
  Row& row_by_name(Sheet& sheet, const cluster::CommandInfo* command);

  Sheet* no_rule_ = nullptr;
  const config::Rule* keepers_ = nullptr;
  std::span<const LiveRule> recorded_;
  std::vector<Sheet*> of_keepers_;
  std::vector<Sheet*> of_recorded_;
  /// For `sheets_` and their `rows`. The owner takes it only to add to them.
  mutable std::mutex mutex_;
  std::map<std::string, Sheet, std::less<>> sheets_;
};

}  // namespace keyfan::metrics
