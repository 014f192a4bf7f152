#pragma once

#include "config/load.hpp"

namespace keyfan::config {

/// Loads a running proxy's file again. Throws Error at a mistake, or at a change that needs a restart.
Loaded reload(const Loaded& running);

}  // namespace keyfan::config
