#pragma once

#include <cstddef>
#include <string>

#include "config/load.hpp"

namespace keyfan::cli {

struct AdviseOptions {
  std::size_t rate = 10'000;  ///< Keys a second on each node; 0 is no limit.
  std::string proxy;          ///< Empty: the file's `listen`.
};

/// Prints a rule file for the cluster's big, hot and tiny keys, without writing to the cluster. Gives 1, and
/// prints no rules, if it could not scan every shard.
int advise(const config::Loaded& loaded, const AdviseOptions& options);

}  // namespace keyfan::cli
