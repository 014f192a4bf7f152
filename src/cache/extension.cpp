#include "cache/extension.hpp"

#include "forms/splitting/keyspace.hpp"

namespace keyfan::cache {
namespace {

const cluster::Script extend_script{
    "allow-oom",
#include "cache/extend.lua.inc"
};

}  // namespace

/// A replicated key keeps its copies: their value is still right, and they merely expire sooner than it does.
io::Task<> extend(Engine& engine, parts::Seen seen, io::Instant expiry) {
  const parts::NodeTime at = seen->now + std::chrono::ceil<parts::Millis>(expiry - seen->asked);
  const parts::NodeTime current = seen->expires.value_or(at);
  if (at <= current) co_return {};
  if (seen->descriptor) co_return co_await keyspace::set_expiry(engine, seen, at);
  cluster::Command swap = cluster::Command::eval(extend_script, cluster::slot_of(seen->key), 1, seen->key,
                                                 parts::millis_of(current), parts::millis_of(at));
  const resp::Value swapped = co_await cluster::call(engine.sender(), std::move(swap));
  if (swapped.integer == 0) co_await io::start_over();
  co_return {};
}

}  // namespace keyfan::cache
