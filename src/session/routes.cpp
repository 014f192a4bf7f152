#include "session/routes.hpp"

#include <array>
#include <vector>

#include "config/glob.hpp"
#include "session/commands/catalogue.hpp"
#include "session/commands/common.hpp"
#include "session/commands/keyfan.hpp"

namespace keyfan::server {
namespace {

struct Refusal {
  std::string_view globs;  ///< Of command names, with spaces between.
  std::string_view reason;
};

/// The first row that matches applies.
constexpr std::array refusals{
    Refusal{"sync psync replconf client|reply client|no-touch "
            "script|debug",
            "it would take over or change a connection that clients share"},
    Refusal{"client|pause client|unpause", "pausing a node would time out every client's commands"},
    Refusal{"cluster|countkeysinslot cluster|getkeysinslot cluster|links cluster|replicas cluster|slaves "
            "cluster|count-failure-reports cluster|myshardid cluster|slot-stats clusterscan",
            "it describes the real cluster, which clients do not see; send it to a node"},
    Refusal{"shutdown replicaof slaveof failover restore-asking cluster|*",
            "it could break the cluster; send it to the node that it is meant for"},
    Refusal{"acl|*", "its users are those of `users` in its file; change that, and reload"},
    Refusal{"module|*", "replicas need the same modules as their primaries; send it to each node"},
    Refusal{"commandlog|* hotkeys|* latency|* memory|doctor memory|stats memory|malloc-stats",
            "it describes one node; send it there"},
};

std::string_view refusal_for(const cluster::CommandInfo& info) {
  for (auto [globs, reason] : refusals) {
    while (!globs.empty()) {
      if (config::glob_match(resp::next_word(globs), info.name)) return reason;
    }
  }
  if (info.has("blocking")) return "it would block a connection that clients share";
  if (info.has("admin")) return "it is for one node; send it there";
  if (info.has("@transaction") || info.has("pubsub") || info.has("@scripting") || info.has("@connection"))
    return "it may change a connection that clients share";
  return info.key_specs.empty() ? "it names no key to route it by" : "";
}

const Local* find_in(std::span<const Local> table, std::string_view name) {
  const auto found =
      std::ranges::find_if(table, [&](const Local& local) { return resp::is(name, local.name); });
  return found == table.end() ? nullptr : &*found;
}

const Local* local_named(std::string_view name) {
  static const std::vector<std::span<const Local>> tables{
      client_commands(), connection_commands(), keyspace_commands(),    pubsub_commands(),
      server_commands(), script_commands(),     transaction_commands(), database_commands(),
      acl_commands(),    watching_commands(),   tracking_commands(),
  };
  for (const std::span<const Local> table : tables) {
    if (const Local* local = find_in(table, name)) return local;
  }
  return nullptr;
}

}  // namespace

Route route_for(const cluster::CommandInfo& info, const config::Settings& settings) {
  const std::string_view name = info.name;
  if (const Local* local = local_named(name))
    return {.local = local, .writes = info.has("write") || name == "exec"};
  const Local* posing = find_in(cluster_commands(), name);
  if (settings.mode == config::Mode::standalone && (posing != nullptr || name.starts_with("cluster|")))
    return {.local = &cluster_disabled};
  if (posing != nullptr) return {.local = posing};
  if (const Local* admin = find_in(admin_commands(), name)) {
    if (settings.allow_admin) return {.local = admin};
    if (name == "migrate")
      return {.refusal = "it has keyfan connect to another server; `allow_admin: true` allows that"};
    return {.refusal = "it changes a server; with `allow_admin: true` it goes to every primary"};
  }
  if (name == "keyfan") return {.local = &keyfan_command};
  if (name == "command" || name.starts_with("command|")) return {.local = &catalogue};
  if (name.ends_with("|help")) return {.local = &from_any_primary};
  if ((info.has("blocking") || info.has("@scripting")) && !info.key_specs.empty()) return {};
  return {.refusal = refusal_for(info)};
}

const Local* offline_command(resp::Words words) {
  std::string name{words[0].substr(0, 128)};
  if (name.find('|') != std::string::npos) return nullptr;
  if (resp::is(name, "client") && words.size() > 1) name.append("|").append(words[1].substr(0, 128));
  const Local* local = local_named(name);
  return local != nullptr && local->offline ? local : nullptr;
}

}  // namespace keyfan::server
