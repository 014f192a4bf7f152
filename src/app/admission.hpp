#pragma once

#include <cstddef>

#include "config/settings.hpp"

namespace keyfan::server {

/// Raises the process's limit on descriptors as far as it may. Gives the number of clients to admit:
/// `max_clients`, or with a warning fewer, so that some descriptors are left for the cluster.
std::size_t make_room_for_clients(const config::Settings& settings, std::size_t threads);

/// Closes an accepted socket, with Redis's error for one client too many unless the client expects TLS.
void turn_away(int descriptor, const config::Settings& settings);

/// Warns if other machines can reach `listen` and need neither a password nor a certificate, and likewise
/// for `admin`.
void warn_if_exposed(const config::Settings& settings);

}  // namespace keyfan::server
