#pragma once

#include "cluster/command.hpp"
#include "io/loop.hpp"

namespace keyfan::cluster {

/// Sends one command on a connection of its own, and gives the reply, an error too. Fails with the bare cause
/// if none comes within `settings.timeout`; the command may then have run.
io::Task<resp::Frame> send_alone(io::Loop& loop, config::Address server, resp::Protocol protocol,
                                 config::ClusterSettings settings, Command command);

}  // namespace keyfan::cluster
