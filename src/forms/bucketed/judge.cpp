#include "forms/bucketed/judge.hpp"

#include "forms/bucketed/emptiness.hpp"
#include "forms/bucketed/moves.hpp"
#include "forms/bucketed/size.hpp"
#include "forms/splitting/evictable.hpp"
#include "forms/splitting/eviction.hpp"
#include "forms/splitting/mandate.hpp"
#include "parts/lifecycle.hpp"

namespace keyfan::bucketed {
namespace {

/// Enough for every step of `auto`, and a few moves that are overtaken.
constexpr int most_moves = 8;

struct Verdict {
  double fullness = 0;
  std::uint32_t buckets = 0;  ///< What to move to; 0 to stay.
  Size size;
};

io::Task<Verdict> weigh(parts::Store& store, const Collection& type, parts::Seen seen, const LiveRule& rule) {
  const bool plain = !seen->descriptor;
  const std::uint32_t buckets = plain ? 1 : bucket_count(*seen);
  const bool fixed = rule.layout.buckets != 0;
  if (!plain && (buckets == rule.layout.buckets || buckets == most_buckets || (fixed && buckets > 1))) {
    co_return Verdict{};
  }

  const Effort effort = buckets == 1 ? whole_key : glance;
  auto size = co_await measure(store, type, seen, effort);
  // Among many glances, one is sure to land on the fullest buckets.
  if (size && buckets > 1 && fullness(type, rule, *size, buckets) > 1)
    size = co_await measure(store, type, seen, survey);
  if (!size) co_return Verdict{.fullness = 1};

  Verdict verdict{fullness(type, rule, *size, buckets), 0, *size};
  const bool unfinished = !plain && buckets == 1;
  const bool always = plain && rule.split_at == 0 && size->elements > 0;
  if (verdict.fullness > 1 || unfinished || always) verdict.buckets = buckets_for(type, rule, *size);
  co_return verdict;
}

/// Does nothing if someone else changes the key first.
io::Task<> spread(Engine& engine, const Collection& type, parts::Seen seen, const LiveRule& rule,
                  Verdict verdict) {
  if (!seen->descriptor) seen = co_await parts::adopt(engine.store(), seen, rule.number);
  if (!seen || !is_split(type, *seen) || is_moving(*seen) || bucket_count(*seen) >= verdict.buckets)
    co_return {};
  co_await move_into(engine, type, seen, rule, verdict.buckets, verdict.size);
  co_return {};
}

}  // namespace

io::Task<double> judge(Engine& engine, const Collection& type, std::string key, const LiveRule& rule) {
  parts::Store& store = engine.store();
  const Mandate mandate{engine, rule};
  for (int moves = 0; moves < most_moves; ++moves) {
    const parts::Seen seen = co_await store.open(key);
    if (seen->type != parts::name_of(type.kind) || !seen->kept_whole_by.empty()) co_return 0;
    if (seen->descriptor && is_moving(*seen)) break;
    if (!seen->descriptor && !mandate.is_recent()) break;
    const Verdict verdict = co_await weigh(store, type, seen, rule);
    if (verdict.buckets == 0 || !rule.active) co_return verdict.fullness;
    const bool allowed = co_await may_split(engine, rule);
    if (!allowed || !mandate.covers(key)) co_return 0;
    co_await spread(engine, type, seen, rule, verdict);
    if (seen->expires) co_await splitting::offer_for_eviction(engine, key);
  }
  co_return 1;
}

io::Task<std::uint32_t> buckets_for_new(Engine& engine, const Collection& type, const LiveRule* rule,
                                        double elements, double bytes) {
  if (rule == nullptr || !rule->active) co_return 0;
  const Form& form = form_of(*rule);
  const Size size{elements, bytes};
  if (!form.splits_kind(type.kind)) co_return 0;
  if (rule->split_at > 0 && fullness(type, *rule, size, 1) <= 1) co_return 0;
  const bool allowed = co_await may_split(engine, *rule);
  co_return allowed ? buckets_for(type, *rule, size) : 0;
}

io::Task<> tidy(Engine& engine, const Collection& type, parts::Seen seen) {
  const auto first = static_cast<std::uint32_t>(engine.store().random() % bucket_count(*seen));
  co_await end_when_empty(engine.store(), type, seen, first);
  if (bucket_count(*seen) == 1) engine.sample(seen->key);
  co_return {};
}

}  // namespace keyfan::bucketed
