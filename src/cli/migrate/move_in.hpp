#pragma once

#include "cli/migrate/run.hpp"

namespace keyfan::cli {

/// With the record as the file wants it: gives each key of the file's rules its rule's form and layout, and
/// records the grouping rules that have no plain key left.
io::Task<> move_in(Run& run, const migration::Plan& plan);

}  // namespace keyfan::cli
