#pragma once

#include "cluster/command.hpp"
#include "config/settings.hpp"
#include "io/loop.hpp"

namespace keyfan::cli {

/// Where a proxy with these settings can be reached from its own host.
config::Address own_proxy(const config::Settings& settings);

/// Sends a command to a running proxy, with the password and TLS that `settings` asks of clients. An error
/// reply is a failure.
io::Task<resp::Value> ask_proxy(io::Loop& loop, const config::Settings& settings, config::Address proxy,
                                cluster::Command command);

}  // namespace keyfan::cli
