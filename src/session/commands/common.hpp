#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "cluster/command.hpp"
#include "cluster/primaries.hpp"
#include "session/routes.hpp"

namespace keyfan::server {

class Worker;

/// What a look at the proxy's clients found.
struct Tally {
  std::int64_t count = 0;
  std::int64_t blocked = 0;
  std::int64_t subscribed = 0;
  std::int64_t tracking = 0;
  std::string lines;
};
using Visitor = std::function<void(Session& session, Tally& tally)>;

/// Calls `visit` for every client of the proxy, each on its own thread, and adds up the threads' tallies.
/// `visit` may destroy the session that it is given.
io::Task<Tally> visit_clients(Worker& home, Visitor visit);
/// Whether the client is in a blocking command or in WAIT.
bool is_waiting(const Session& session);
/// Its line in CLIENT LIST, in the form and order of Redis 7.0. Figures for buffers that keyfan lacks are 0.
std::string line_of(Session& session);

/// The error for a name that Redis would not take; otherwise empty, and the name is set.
std::string_view set_name(Session& session, std::string_view name);

/// Forty hex digits, as Redis's ids are, that depend only on `text`.
std::string id_for(std::string_view text);
/// `standalone` or `cluster`.
std::string_view mode_name(const Session& session);

/// For commands that every node answers alike.
extern const Local from_any_primary;
/// For CLUSTER and its kin in standalone mode.
extern const Local cluster_disabled;
/// Served only under `allow_admin`.
std::span<const Local> admin_commands();

Reply info(Session& session, Call call);
/// MIGRATE, which only copies.
Reply copy_out(Session& session, Call call);
/// WAIT and WAITAOF.
Reply wait(Session& session, Call call);

}  // namespace keyfan::server
