#include "forms/splitting/eviction.hpp"

#include <set>

#include "cluster/info.hpp"
#include "cluster/topology.hpp"
#include "forms/splitting/introspection.hpp"
#include "forms/splitting/splitting.hpp"
#include "io/log.hpp"

namespace keyfan {
namespace {

struct KnownEviction {
  splitting::Eviction policy;
  io::Instant until;
};

/// The rules whose keys stay whole for fear of eviction, once the log has said so.
struct Warned {
  std::set<std::string> rules;
  std::set<std::string> too_big;  ///< Keys that stay split for lack of room.
};

/// Of a node's memory. The whole key lies beside its parts for a while, and must not be evicted half-way.
constexpr double largest_share = 0.25;
/// A node with more room than this, and than a quarter of its memory, is not expected to fill before the next
/// look.
constexpr std::uint64_t least_room = std::uint64_t{256} << 20;

}  // namespace

splitting::Eviction eviction_in(std::string_view info) {
  const auto says = [&](std::string_view text) { return info.find(text) != std::string_view::npos; };
  if (says("\nmaxmemory:0\r")) return {};
  const auto bytes = [&](std::string_view name) {
    return resp::to_number<std::uint64_t>(cluster::info_field(info, name)).value_or(0);
  };
  splitting::Eviction policy{.any_key = says("\nmaxmemory_policy:allkeys-"),
                             .expiring_keys = says("\nmaxmemory_policy:volatile-"),
                             .memory = bytes("maxmemory")};
  policy.is_near = (policy.any_key || policy.expiring_keys) &&
                   bytes("used_memory") + std::max(least_room, policy.memory / 4) > policy.memory;
  return policy;
}

io::Task<splitting::Eviction> read_eviction(Engine& engine) {
  using splitting::Eviction;
  auto& known = engine.local<KnownEviction>();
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
    if (own.any_key) policy.memory = policy.any_key ? std::min(policy.memory, own.memory) : own.memory;
    policy.any_key |= own.any_key;
    policy.expiring_keys |= own.expiring_keys;
    policy.is_near |= own.is_near;
  }
  parts::Recalls& recalls = engine.store().recalls();
  // Leases from the time of risk must not come to hold.
  if (recalls.is_eviction_near && !policy.is_near) recalls.recall_all();
  recalls.is_eviction_near = policy.is_near;
  known.policy = policy;
  co_return policy;
}

io::Task<splitting::Eviction> splitting::eviction(Engine& engine) {
  auto& known = engine.local<KnownEviction>();
  if (engine.store().now() >= known.until) {
    co_await read_eviction(engine);
    known.until = engine.store().now() + std::chrono::seconds{5};
  }
  co_return known.policy;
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

io::Task<bool> is_exposed(Engine& engine, parts::Seen seen) {
  const LiveRule* rule = engine.rules()->find(seen->key);
  if (!seen->descriptor || rule == nullptr || !rule->is_in_file || rule->evictable) co_return false;
  // A string that has lost a part is a miss, and a filter has no other form.
  const parts::Kind kind = seen->descriptor->layout.kind;
  if (kind == parts::Kind::string || kind == parts::Kind::bloom) co_return false;
  auto policy = co_await io::attempt(splitting::eviction(engine));
  co_return policy && (*policy).any_key;
}

io::Task<bool> shelter(Engine& engine, std::string key, const LiveRule& rule) {
  if (!was_kept_whole(engine, rule)) co_return false;
  const parts::Seen seen = co_await engine.store().open(key);
  const bool exposed = co_await is_exposed(engine, seen);
  if (!exposed) co_return false;
  const std::uint64_t bytes = co_await introspection::bytes_of(engine, seen);
  const std::string cause =
      ": the cluster's maxmemory-policy is allkeys-*, so Redis could evict single parts";
  const auto room = static_cast<double>(engine.local<KnownEviction>().policy.memory) * largest_share;
  if (static_cast<double>(bytes) > room) {
    if (engine.local<Warned>().too_big.insert(key).second)
      io::log_warning(io::quoted(key) + " is too big for one node, and is at risk" + cause +
                      "; change the policy");
    co_return true;
  }
  const bool moved = co_await split_form(seen->descriptor->layout.kind).move_out(engine, key, rule);
  if (moved) io::log_info("made " + io::quoted(key) + " whole" + cause);
  co_return true;
}

}  // namespace keyfan
