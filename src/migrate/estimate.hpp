#pragma once

#include "migrate/run.hpp"

namespace keyfan::migration {

/// Prints how many keys and bytes the plan would move, and the extra memory for that. Writes nothing.
io::Task<> print_estimate(Run& run, const Plan& plan);

}  // namespace keyfan::migration
