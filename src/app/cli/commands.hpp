#pragma once

#include <string>
#include <vector>

#include "config/load.hpp"

namespace keyfan::cli {

/// The exit code for a mistake in the command line or the configuration.
inline constexpr int exit_mistake = 2;

// Each subcommand gets a valid configuration whose warnings are already printed, and returns the exit code.

/// Runs the proxy until it is told to stop.
int serve(const config::Loaded& loaded);

/// Prints the settings and one line for each rule, in the order in which they are matched.
int check(const config::Loaded& loaded);

/// Prints what `command` would touch, for each of its keys, without writing to the cluster. Gives 1 if it
/// could go only by the file.
int explain(const config::Loaded& loaded, const std::vector<std::string>& command);

/// Prints how the key is stored now, without writing to the cluster. Gives 1 if it could not find out.
int inspect(const config::Loaded& loaded, const std::string& key);

}  // namespace keyfan::cli
