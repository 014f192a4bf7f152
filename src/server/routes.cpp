#include "server/routes.hpp"

#include <vector>

namespace keyfan::server {
namespace {

const Local* local_named(std::string_view name) {
  static const std::vector<std::span<const Local>> tables{
      connection_commands(),
      pubsub_commands(),
      script_commands(),
      transaction_commands(),
  };
  for (const std::span<const Local> table : tables) {
    for (const Local& local : table) {
      if (resp::is(name, local.name)) return &local;
    }
  }
  return nullptr;
}

}  // namespace

Route route_for(const cluster::CommandInfo& info, const config::Settings& /*settings*/) {
  if (const Local* local = local_named(info.name)) return {.local = local};
  if (info.has("blocking") && !info.key_specs.empty()) return {.writes = !info.read_only, .blocks = true};
  if (info.has("blocking")) return {.refusal = "it would block a shared connection"};
  if (info.has("@scripting") && !info.key_specs.empty()) return {.writes = !info.read_only, .script = true};
  if (info.has("@transaction") || info.has("pubsub") || info.has("@scripting") || info.has("@connection")) {
    return {.refusal = "it would change a shared connection"};
  }
  if (info.has("admin") || info.name == "migrate") return {.refusal = "it is for one node: send it there"};
  if (info.key_specs.empty()) return {.refusal = "it names no key to route it by"};
  return {};
}

const Local* offline_command(resp::Words words) {
  const Local* local = local_named(words[0]);
  return local != nullptr && local->offline ? local : nullptr;
}

}  // namespace keyfan::server
