#pragma once

#include <memory>
#include <string_view>

#include "migrate/plan.hpp"
#include "parts/layout.hpp"
#include "rules/rule_set.hpp"

namespace keyfan::migration {

/// Each key's old rule and its new one, under a plan. The plan must outlive it.
class Fates {
 public:
  /// `before` are the rules of the plan's record.
  Fates(const Plan& plan, std::shared_ptr<const RuleSet> before, const Goal& goal);

  /// The key's old rule, if what that stores for it must become plain; otherwise null.
  [[nodiscard]] const LiveRule* leaves(std::string_view key) const;
  /// The same for a key that is split as this kind, which need not be the kind that its old rule makes.
  [[nodiscard]] const LiveRule* leaves(std::string_view key, parts::Kind kind) const;
  /// The key's new rule, if it is the file's and the file does not exempt the key.
  [[nodiscard]] const LiveRule* enters(std::string_view key) const;

 private:
  const Plan& plan_;
  std::shared_ptr<const RuleSet> before_;
  RuleSet after_;
};

}  // namespace keyfan::migration
