#include "hot/cache.hpp"
#include "hot/touches.hpp"
#include "io/tab.hpp"
#include "server/call_copy.hpp"
#include "server/dispatch.hpp"
#include "server/session.hpp"
#include "server/worker.hpp"

// The reads that the proxy serves from what it keeps.
namespace keyfan::server {
namespace {

/// Gives the cache its own copy of what the call only views. With no `ttl`, the command has several keys.
io::Task<> read_through_cache(Pending& pending, Call call, std::optional<io::Duration> ttl) {
  const CallCopy copy{call};
  call = copy.call();
  const io::Tab tab = io::Tab::current();
  hot::Cache& cache = *pending.session->worker().cache;
  io::Task<io::Bytes> reading = ttl ? cache.read(call, pending.request, *ttl) : cache.read_each(call);
  io::Bytes reply = co_await std::move(reading);
  pending.fan_out += tab.close();
  pending.finish(std::move(reply));
  co_return {};
}

}  // namespace

std::optional<bool> Dispatch::divert(const config::Rule& keeper, Claim claim) {
  if (keeper.touch_every && hot::may_set_ttl(call_.info->name)) {
    followed_ = worker_.loop().now();
    if (call_.info->name == "getex") return touch(keeper, claim);
  }
  if (keeper.top) {
    if (const auto served = from_top(keeper, claim)) return served;
  }
  if (keeper.cache && worker_.cache->serves(call_, claim.slot)) return from_cache(claim, keeper.cache->ttl);
  return std::nullopt;
}

std::optional<bool> Dispatch::divert_several() {
  if (!worker_.cache->serves_some(call_)) return std::nullopt;
  // The hit or miss belongs to a rule that caches, whatever the earlier keys are under.
  const parts::RuleSet& rules = *worker_.engine().rules();
  for (const cluster::KeyPosition& key : call_.keys) {
    const config::Rule* keeper = rules.keeper(call_.words[key.word]);
    if (keeper == nullptr || !keeper->cache) continue;
    sheet_ = worker_.ledger.sheet(keeper, rules.find(call_.words[key.word]));
    break;
  }
  return from_cache({.everything = true}, std::nullopt);
}

bool Dispatch::from_cache(Claim claim, std::optional<io::Duration> ttl) {
  claim.way = Claim::kept_reads;
  Pipeline& pipeline = session_.pipeline_;
  if (!pipeline.admits(claim)) return false;
  if (const io::Bytes* reply = ttl ? worker_.cache->find(request_.view(), call_.protocol) : nullptr) {
    pipeline.answer(pipeline.push(), *reply);
    return as_kept(true);
  }
  Pending& pending = place();
  pending.request = std::move(request_);
  pipeline.start(pending, claim);
  spawn(read_through_cache(pending, call_, ttl));
  return as_kept(true);
}

bool Dispatch::as_kept(bool started) {
  if (started) session_.pipeline_.last().kept = true;
  return started;
}

}  // namespace keyfan::server
