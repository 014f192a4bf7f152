#pragma once

#include <string>

#include "config/field.hpp"
#include "config/settings.hpp"

namespace keyfan::config {

/// Reads one item of a `rules:` list. Throws Error.
Rule read_rule(const Field& item);

/// The rule on one line: its name, globs, strategy and every setting of that strategy.
std::string describe(const Rule& rule);

}  // namespace keyfan::config
