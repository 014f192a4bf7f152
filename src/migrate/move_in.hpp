#pragma once

#include "migrate/run.hpp"

namespace keyfan::migration {

/// With the record as the file wants it: gives each key of the file's rules its rule's form and layout, and
/// records the grouping rules that have no plain key left.
io::Task<> move_in(Run& run, const Plan& plan);

}  // namespace keyfan::migration
