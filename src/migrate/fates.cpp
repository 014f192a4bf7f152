#include "migrate/fates.hpp"

#include "migrate/forms.hpp"

namespace keyfan::migration {
namespace {

std::vector<LiveRule> once_active(const rules::Record& target, const std::vector<config::Rule>& file) {
  std::vector<LiveRule> rules = target.live(file);
  for (LiveRule& rule : rules) rule.active = true;
  return rules;
}

}  // namespace

Fates::Fates(const Plan& plan, std::shared_ptr<const RuleSet> before, const Goal& goal)
    : plan_(plan),
      before_(std::move(before)),
      after_(once_active(plan.target(), goal.in_force()), goal.in_force()) {}

const LiveRule* Fates::leaves(std::string_view key) const {
  const LiveRule* rule = key.starts_with(parts::reserved_prefix) ? nullptr : before_->find(key);
  if (rule == nullptr || !plan_.drains(rule->number)) return nullptr;
  const LiveRule* heir = after_.find(key);
  return heir != nullptr && keeps_form(*rule, *heir) ? nullptr : rule;
}

const LiveRule* Fates::leaves(std::string_view key, parts::Kind kind) const {
  return serves(after_.find(key), kind) ? nullptr : leaves(key);
}

const LiveRule* Fates::enters(std::string_view key) const {
  const LiveRule* rule = key.starts_with(parts::reserved_prefix) ? nullptr : after_.find(key);
  return rule != nullptr && rule->active && !plan_.leaves_alone(rule->name) ? rule : nullptr;
}

}  // namespace keyfan::migration
