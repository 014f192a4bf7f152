#pragma once

#include "migrate/run.hpp"

namespace keyfan::migration {

/// Takes the plan's steps until the record and the stored data agree with the file; in a dry run, prints the
/// plan. It plans anew after each step, and after a failure.
io::Task<> follow_plan(Run& run);

}  // namespace keyfan::migration
