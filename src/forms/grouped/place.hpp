#pragma once

#include <string>
#include <string_view>

#include "cluster/slot.hpp"
#include "rules/rule_set.hpp"

// Where grouped keys lie. All of this is stored format.
namespace keyfan::grouped {

/// Views the key.
struct Place {
  std::string_view object;
  std::string_view field;

  [[nodiscard]] cluster::Slot slot() const { return cluster::slot_of(object); }
};

inline bool groups(const LiveRule* rule) {
  return rule != nullptr && rule->strategy == config::Strategy::grouped_strings;
}

/// For a key that has the rule's separator, as has any that RuleSet::find gives the rule.
Place place_of(const LiveRule& rule, std::string_view key);

/// Beside the key's object: the right to copy the plain key into its field.
std::string claim_of(const LiveRule& rule, std::string_view key);

/// Beside the key: a sign to proxies that still take the rule for announced.
std::string seal_of(const LiveRule& rule, std::string_view key);

/// The hash that notes which keys of the slot are mirrors.
std::string mirrors_in(const LiveRule& rule, cluster::Slot slot);

/// The sorted set of the keys that have had a mirror, and whose objects lie in the slot.
std::string moved_in(const LiveRule& rule, cluster::Slot slot);

}  // namespace keyfan::grouped
