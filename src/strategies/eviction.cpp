#include "cluster/topology.hpp"
#include "strategies/splitting.hpp"

namespace keyfan::strategies::splitting {
namespace {

struct KnownEviction {
  Eviction policy;
  io::Instant until;
};

}  // namespace

io::Task<Eviction> eviction(Engine& engine) {
  auto& known = engine.local<KnownEviction>();
  if (engine.store().now() < known.until) co_return known.policy;
  std::vector<cluster::Command> commands;
  for (const cluster::Primary& primary : engine.sender().topology().primaries()) {
    commands.push_back(cluster::Command::on_node(primary.address, "INFO", "memory"));
  }
  const auto replies = co_await cluster::call_all(engine.sender(), std::move(commands));
  Eviction policy;
  for (const resp::Value& info : replies) {
    const auto says = [&](std::string_view text) { return info.text.find(text) != std::string::npos; };
    if (says("\nmaxmemory:0\r")) continue;
    policy.any_key |= says("\nmaxmemory_policy:allkeys-");
    policy.expiring_keys |= says("\nmaxmemory_policy:volatile-");
  }
  known.policy = policy;
  known.until = engine.store().now() + std::chrono::seconds{5};
  co_return policy;
}

}  // namespace keyfan::strategies::splitting
