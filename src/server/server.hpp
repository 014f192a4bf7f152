#pragma once

#include <string>

#include "config/settings.hpp"

namespace keyfan::server {

/// Runs a proxy until SIGTERM or SIGINT. Gives the reason if it could not start, and otherwise nothing.
std::string serve(const config::Settings& settings);

}  // namespace keyfan::server
