#pragma once

#include <span>

#include "config/settings.hpp"

namespace keyfan::config {

/// Fills in `except` for each rule with a strategy: the globs of earlier rules without one that may match its
/// keys. Throws Error if they are too many.
void note_exemptions(std::span<Rule> rules);

}  // namespace keyfan::config
