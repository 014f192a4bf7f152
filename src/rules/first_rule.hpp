#pragma once

#include <algorithm>
#include <string_view>

#include "config/glob.hpp"
#include "rules/record.hpp"

namespace keyfan::rules {

/// The rule that has the key by this record: the first that matches and is not removed. Null if none has.
inline const RecordedRule* first_rule(const Record& record, std::string_view key) {
  const auto matches = [&](const std::string& glob) { return config::glob_match(glob, key); };
  for (const RecordedRule& rule : record.rules) {
    if (rule.state != RuleState::removed && std::ranges::any_of(rule.match, matches) &&
        std::ranges::none_of(rule.except, matches))
      return &rule;
  }
  return nullptr;
}

}  // namespace keyfan::rules
