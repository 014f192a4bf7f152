#pragma once

#include <string>

#include "cluster/command.hpp"
#include "parts/timing.hpp"

namespace keyfan::parts {

/// False if a proxy has begun this job within `length`. It only saves work, and never fails.
io::Task<bool> take_turn(cluster::Sender& sender, std::string job, Millis length, bool prolonging = false);

}  // namespace keyfan::parts
