#pragma once

#include "migrate/run.hpp"

namespace keyfan::migration {

/// A line for each rule whose keys were looked at; once the run is done, for every rule of the file too.
void print_summary(const Run& run, bool is_done);

}  // namespace keyfan::migration
