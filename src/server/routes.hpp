#pragma once

#include <span>
#include <string_view>

#include "strategies/strategy.hpp"

namespace keyfan::server {

struct Claim;
class Session;
using strategies::Call;
using strategies::Reply;

/// A command that the proxy answers itself, or sends to more than its keys' node. One of the functions is
/// set.
struct Local {
  std::string_view name;
  /// Answers at once, whatever is still in flight.
  resp::Frame (*answer)(Session& session, const Call& call) = nullptr;
  /// Runs alone: after the client's earlier commands, and before its later ones.
  Reply (*run)(Session& session, Call call) = nullptr;
  /// Passes it on as it is, to the owner of the claim's slot.
  Claim (*forward)(const Call& call) = nullptr;
  /// It is also served before the cluster's commands are known, with no `call.info` and any number of words.
  bool offline = false;
  /// If set, it serves only the calls that this accepts by their words, and the others go by their keys.
  bool (*takes)(const strategies::Engine& engine, const Call& call) = nullptr;
};

/// What the proxy does with a command. With neither member set, it goes by its keys.
struct Route {
  const Local* local = nullptr;
  std::string_view refusal;
  bool writes = false;  ///< A later WAIT has to cover it.
  bool blocks = false;  ///< It may block, and then needs a private line.
  bool script = false;  ///< EVAL, EVALSHA, FCALL or one of their _RO forms.
};

Route route_for(const cluster::CommandInfo& info, const config::Settings& settings);
const Local* offline_command(resp::Words words);

/// The tables in commands/.
std::span<const Local> client_commands();
std::span<const Local> cluster_commands();
std::span<const Local> connection_commands();
std::span<const Local> database_commands();
std::span<const Local> keyspace_commands();
std::span<const Local> script_commands();
std::span<const Local> pubsub_commands();
std::span<const Local> server_commands();
std::span<const Local> sort_commands();
std::span<const Local> transaction_commands();

}  // namespace keyfan::server
