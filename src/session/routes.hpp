#pragma once

#include <span>
#include <string_view>

#include "engine/plan.hpp"

namespace keyfan::server {

class Dispatch;
class Session;

/// A command that the proxy answers itself, or sends to more than its keys' node. One of the functions is
/// set.
struct Local {
  std::string_view name;
  /// Answers at once, whatever is still in flight.
  resp::Frame (*answer)(Session& session, const Call& call) = nullptr;
  /// Runs alone: after the client's earlier commands, and before its later ones.
  Reply (*run)(Session& session, Call call) = nullptr;
  /// Passes it on as it is, to the owner of the footprint's slot.
  Footprint (*forward)(const Call& call) = nullptr;
  /// Starts it in any way, as a Responder does.
  bool (*respond)(Dispatch& request) = nullptr;
  /// It is also served before the cluster's commands are known, with no `call.spec` and any number of words.
  bool offline = false;
  /// If set, it serves only the calls that this accepts by their words, and the others go by their keys.
  bool (*takes)(const Call& call) = nullptr;
};

/// What the proxy does with a command. With neither `local` nor `refusal`, it goes by its plan.
struct Route {
  const Local* local = nullptr;
  std::string_view refusal;
  bool writes = false;  ///< A later WAIT has to cover it.
};

Route route_for(const cluster::CommandInfo& info, const config::Settings& settings);
const Local* offline_command(resp::Words words);

/// The tables in commands/.
std::span<const Local> acl_commands();
std::span<const Local> client_commands();
std::span<const Local> watching_commands();
std::span<const Local> cluster_commands();
std::span<const Local> connection_commands();
std::span<const Local> database_commands();
std::span<const Local> keyspace_commands();
std::span<const Local> script_commands();
std::span<const Local> pubsub_commands();
std::span<const Local> server_commands();
std::span<const Local> tracking_commands();
std::span<const Local> transaction_commands();

}  // namespace keyfan::server
