#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"

namespace keyfan::observe {
class Findings;
}
namespace keyfan::upkeep {
struct Knowledge;
}

namespace keyfan::server {

/// A rule as the record has it, or else as the file has it.
struct ListedRule {
  std::string_view name;
  std::string_view state;
  config::Strategy strategy = config::Strategy::none;
  const std::vector<std::string>* match = nullptr;
  const config::Rule* in_file = nullptr;
  const observe::Findings* findings = nullptr;  ///< If it observes.
};

/// The recorded rules in order, and then the file's others. They point into `known`.
std::vector<ListedRule> rule_list(const upkeep::Knowledge& known);

}  // namespace keyfan::server
