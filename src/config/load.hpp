#pragma once

#include <string>
#include <vector>

#include "config/error.hpp"
#include "config/settings.hpp"

namespace keyfan::config {

struct Loaded {
  Settings settings;
  std::vector<std::string> warnings;  ///< Each is `file:line: warning: cause`.
};

/// Reads and checks a configuration file and the files that it includes, without using the network.
/// Throws Error at the first mistake. It quotes values as written, with `${NAME}` unexpanded.
Loaded load(const std::string& path);

}  // namespace keyfan::config
