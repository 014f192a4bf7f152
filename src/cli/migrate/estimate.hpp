#pragma once

#include "cli/migrate/run.hpp"

namespace keyfan::cli {

/// Prints how many keys and bytes the plan would move, and the extra memory for that. Writes nothing.
io::Task<> print_estimate(Run& run, const migration::Plan& plan);

}  // namespace keyfan::cli
