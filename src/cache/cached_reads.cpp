#include "cache/wrappers.hpp"

namespace keyfan::cache {

bool CachedReads::respond(ClientRequest& request) const {
  if (request.call.keys.size() > 1) return respond_to_several(request);
  const config::Cache* settings = cache_of(request.plan.cache_rule);
  if (settings == nullptr || !cache_.serves(request.call, request.plan.footprint.slot))
    return inner_.respond(request);
  if (!request.may_start(Footprint::cached_reads)) return false;
  request.is_cached_read = true;
  if (const io::Bytes* reply = cache_.find(request.wire.view(), request.call.protocol))
    return request.answer(*reply);
  return request.run_for_bytes(
      Footprint::cached_reads,
      [this, wire = request.wire, ttl = settings->ttl](Call call) { return cache_.read(call, wire, ttl); });
}

bool CachedReads::respond_to_several(ClientRequest& request) const {
  if (!cache_.serves_some(request.call)) return inner_.respond(request);
  // The hit or miss belongs to a rule that caches, whatever the earlier keys are under.
  const RuleSet& rules = *request.engine.rules();
  for (const std::string_view key : request.call.words.subspan(1)) {
    const config::Rule* rule = rules.cache_rule(key);
    if (cache_of(rule) == nullptr) continue;
    request.plan.cache_rule = rule;
    request.plan.first_rule = rules.find(key);
    break;
  }
  request.is_cached_read = true;
  return request.run_for_bytes(Footprint::cached_reads, [this](Call call) { return cache_.read_each(call); });
}

}  // namespace keyfan::cache
