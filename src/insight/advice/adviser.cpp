#include "insight/advice/adviser.hpp"

namespace keyfan::advice {
namespace {

using config::Strategy;

std::optional<Problem> split_for(const Key& key) {
  if (key.type == "hash") return Problem::big_hash;
  if (key.type == "set") return Problem::big_set;
  if (key.type == "zset") return Problem::big_zset;
  if (key.type == "list") return Problem::big_list;
  if (key.type == "string") return key.is_bitmap ? Problem::big_bitmap : Problem::big_string;
  return std::nullopt;
}

Diagnosis by_size_and_load(const Key& key, bool hot, const config::Thresholds& warn_at, Strategy present) {
  Diagnosis found;
  if (key.is_big()) found.split = split_for(key);
  if (!hot) return found;

  if (key.use == Use::scripts) {
    if (!found.split) found.remark = "It mostly gets scripts, which no cache or copy can answer.";
    return found;
  }
  if (key.use == Use::writes) {
    if (key.type != "hash" && key.type != "set" && key.type != "zset") {
      found.remark =
          "It is mostly written, and no rule spreads such writes: have the application use several keys.";
    } else if (!found.split) {
      found = {split_for(key), Problem::hot_writes};
    }
    return found;
  }
  // A rule has one strategy, and a big key needs that for its size.
  const bool may_copy = present == Strategy::none && !found.split;
  const bool may_rank = key.type == "zset" || present == Strategy::bucketed_zset;
  if (key.use == Use::rankings || (key.use == Use::unknown && may_rank)) {
    found.heat = Problem::hot_ranking;
  } else if (may_copy && (key.traffic >= warn_at.bytes || key.use == Use::varying_reads)) {
    found.heat = Problem::hot_bytes;
  } else if (key.use != Use::varying_reads) {
    found.heat = Problem::hot_reads;
  }
  return found;
}

}  // namespace

bool is_hot(const Key& key, const config::Thresholds& warn_at) {
  return 100 * key.requests >= warn_at.requests || 100 * key.traffic >= warn_at.bytes;
}

Diagnosis diagnose(const Key& key, bool hot, const config::Thresholds& warn_at, Strategy present) {
  Diagnosis found = by_size_and_load(key, hot, warn_at, present);
  const insight::WholeUse use = key.whole_use();
  if (!found.split || use.need == insight::Need::none) return found;
  if (!use.is_sure()) {
    found.remark = use.consequence();
    return found;
  }
  found.split.reset();
  if (found.heat == Problem::hot_writes) found.heat.reset();
  found.stays_whole = true;
  found.remark =
      "A splitting rule would only keep it whole, since it gets " + use.text() +
      (use.need == insight::Need::in_multi ? ", unless the rule has `transactions: relaxed`." : ".");
  return found;
}

}  // namespace keyfan::advice
