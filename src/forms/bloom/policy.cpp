#include "forms/bloom/policy.hpp"

#include <set>

#include "forms/splitting/eviction.hpp"
#include "io/log.hpp"

namespace keyfan::bloom {
namespace {

constexpr std::chrono::seconds trusted_for{1};

struct Policy {
  std::optional<bool> safe;
  io::Instant until;
  std::set<std::string> warned;  ///< Names of rules.
};

io::Task<> learn(Engine& engine) {
  const splitting::Eviction eviction = co_await splitting::eviction(engine);
  engine.local<Policy>().safe = !eviction.any_key;
  co_return {};
}

io::Task<> try_to_learn(Engine& engine) {
  co_await io::attempt(learn(engine));
  co_return {};
}

}  // namespace

bool is_cleared(Engine& engine, const LiveRule& rule) {
  const auto& policy = engine.local<Policy>();
  return rule.evictable || (policy.safe == true && engine.recent < policy.until);
}

io::Task<> check_policy(Engine& engine, Call call, const LiveRule& rule, bool creates) {
  if (rule.evictable) co_return {};
  auto& policy = engine.local<Policy>();
  const io::Instant now = engine.store().now();
  const bool is_due = now >= policy.until;
  if (is_due) policy.until = now + trusted_for;
  if (policy.safe == false) {
    co_await learn(engine);
  } else {
    if (!policy.safe || (creates && is_due)) {
      cluster::Command question{cluster::slot_of(call.key()), "INFO", "memory"};
      const resp::Value info = co_await cluster::call(engine.sender(), std::move(question));
      policy.safe = policy.safe != false && !eviction_in(info.text).any_key;
    }
    if (is_due && policy.safe == true) engine.spawn(try_to_learn(engine));
  }
  if (policy.safe == true) co_return {};

  const std::string refusal = "keyfan refuses " + resp::upper_case(call.spec->name) + " on keys under rule " +
                              io::quoted(rule.name) +
                              " (sharded_bloom): the cluster's maxmemory-policy is allkeys-*, so Redis could "
                              "evict single shards; change the policy, or accept that with `evictable: true`";
  if (policy.warned.insert(rule.name).second) io::log_warning(refusal);
  co_await io::fail("ERR " + refusal);
  co_return {};
}

}  // namespace keyfan::bloom
