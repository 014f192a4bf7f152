#pragma once

#include <span>
#include <string>
#include <string_view>

#include "hot/sketch.hpp"

namespace keyfan::server {

/// What to do about a hot or big key that has no rule. Exactly one of the two is set.
struct Remedy {
  std::string rule;              ///< One line of YAML for a `rules:` list, with its "- ".
  std::string_view otherwise{};  ///< A sentence.
};

/// `largest` are the worst keys by size. Only a key's first rule counts, so that of a hot key among them
/// splits it too. `commands` may be null.
Remedy remedy_for(const hot::Row& row, hot::Measure measure, std::span<const hot::Row> largest,
                  const cluster::CommandTable* commands);

}  // namespace keyfan::server
