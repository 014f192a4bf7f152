#pragma once

#include "session/routes.hpp"

namespace keyfan::server {

/// COMMAND and its subcommands: one primary's answer, with KEYFAN added, and the BF commands that only a rule
/// serves. Cluster clients route no command that COMMAND lacks.
extern const Local catalogue;

}  // namespace keyfan::server
