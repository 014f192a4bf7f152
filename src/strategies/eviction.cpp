#include "strategies/eviction.hpp"

#include <set>

#include "cluster/topology.hpp"
#include "io/log.hpp"
#include "strategies/splitting.hpp"

namespace keyfan::strategies {
namespace {

struct KnownEviction {
  splitting::Eviction policy;
  io::Instant until;
};

/// The rules whose keys stay whole for fear of eviction, once the log has said so.
struct Warned {
  std::set<std::string> rules;
};

}  // namespace

splitting::Eviction eviction_in(std::string_view info) {
  const auto says = [&](std::string_view text) { return info.find(text) != std::string_view::npos; };
  if (says("\nmaxmemory:0\r")) return {};
  return {.any_key = says("\nmaxmemory_policy:allkeys-"),
          .expiring_keys = says("\nmaxmemory_policy:volatile-")};
}

io::Task<splitting::Eviction> splitting::eviction(Engine& engine) {
  auto& known = engine.local<KnownEviction>();
  if (engine.store().now() < known.until) co_return known.policy;
  std::vector<cluster::Command> commands;
  for (const cluster::Primary& primary : engine.sender().topology().primaries()) {
    commands.push_back(cluster::Command::on_node(primary.address, "INFO", "memory").impatient());
  }
  const auto replies = co_await cluster::try_all(engine.sender(), std::move(commands));
  if (!replies.empty() && std::ranges::all_of(replies, &resp::Value::is_error))
    co_await io::fail(replies[0].text);
  // A node that is away has the policy that it had.
  Eviction policy = std::ranges::any_of(replies, &resp::Value::is_error) ? known.policy : Eviction{};
  for (const resp::Value& info : replies) {
    const Eviction own = eviction_in(info.text);
    policy.any_key |= own.any_key;
    policy.expiring_keys |= own.expiring_keys;
  }
  known.policy = policy;
  known.until = engine.store().now() + std::chrono::seconds{5};
  co_return policy;
}

bool was_kept_whole(Engine& engine, const LiveRule& rule) {
  return !rule.evictable && engine.local<KnownEviction>().policy.any_key;
}

io::Task<bool> may_split(Engine& engine, const LiveRule& rule) {
  if (rule.evictable) co_return true;
  const splitting::Eviction eviction = co_await splitting::eviction(engine);
  if (eviction.any_key && engine.local<Warned>().rules.insert(rule.name).second) {
    io::log_warning(
        "rule " + io::quoted(rule.name) +
        " splits no key: the cluster's maxmemory-policy is allkeys-*, so Redis could evict single "
        "parts; change the policy, or accept that with `evictable: true`");
  }
  co_return !eviction.any_key;
}

}  // namespace keyfan::strategies
