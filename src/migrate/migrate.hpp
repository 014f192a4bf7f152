#pragma once

#include <cstddef>

#include "config/load.hpp"

namespace keyfan::migration {

struct MigrateOptions {
  bool dry_run = false;
  bool prune = false;
  bool drop_filters = false;
  bool drop_hashes = false;
  std::size_t rate = 0;  ///< Keys, and batches of big keys, a second; 0 is no limit.
};

/// Moves stored data to what the file says. Gives 1 if it could not finish, and 130 if it was interrupted.
int migrate(const config::Loaded& loaded, const MigrateOptions& options);

}  // namespace keyfan::migration
