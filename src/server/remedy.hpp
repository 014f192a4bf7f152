#pragma once

#include <string>
#include <string_view>

#include "hot/sketch.hpp"

namespace keyfan::server {

/// What to do about a hot or big key that has no rule. Exactly one of the two is set.
struct Remedy {
  std::string rule;              ///< One line of YAML for a `rules:` list, with its "- ".
  std::string_view otherwise{};  ///< A sentence.
};

/// `commands` may be null.
Remedy remedy_for(const hot::Row& row, hot::Measure measure, const cluster::CommandTable* commands);

}  // namespace keyfan::server
