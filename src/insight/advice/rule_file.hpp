#pragma once

#include <string>
#include <vector>

#include "insight/advice/finding.hpp"

namespace keyfan::advice {

/// The audited findings as a file for `include`, in which no rule hides another. `remarks` head it as
/// comments, and must be of one line each.
std::string rule_file(const Findings& findings, const Standing& standing,
                      const std::vector<std::string>& remarks);

}  // namespace keyfan::advice
