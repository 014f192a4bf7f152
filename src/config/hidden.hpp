#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace keyfan::config {

/// A warning, in rule order, for each glob whose keys all go to one glob of an earlier rule.
/// The work is bounded: where thousands of globs share a fixed prefix, a last warning says that it stopped.
std::vector<std::string> warn_of_hidden_rules(std::span<const Rule> rules);

}  // namespace keyfan::config
