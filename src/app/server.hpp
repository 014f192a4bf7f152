#pragma once

#include <string>

#include "config/load.hpp"

namespace keyfan::server {

/// Call it before any thread starts: a SIGHUP then waits for `serve`, instead of ending the process.
void hold_reloads();

/// Runs a proxy until SIGTERM or SIGINT. Gives the reason if it could not start, and otherwise nothing.
std::string serve(const config::Loaded& file);

}  // namespace keyfan::server
