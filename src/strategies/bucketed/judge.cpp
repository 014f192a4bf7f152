#include "strategies/bucketed/judge.hpp"

#include <algorithm>
#include <optional>

#include "cluster/refusal.hpp"
#include "io/log.hpp"
#include "parts/lifecycle.hpp"
#include "strategies/bucketed/cargo.hpp"
#include "strategies/bucketed/emptiness.hpp"
#include "strategies/evictable.hpp"
#include "strategies/eviction.hpp"
#include "strategies/splitting.hpp"

namespace keyfan::strategies::bucketed {
namespace {

/// `auto` starts at this many buckets and grows by this factor.
constexpr std::uint32_t growth = 16;
/// Enough for every step of `auto`, and a few moves that are overtaken.
constexpr int most_moves = 8;

/// How closely to measure: so many buckets, and so many elements in each for their bytes.
struct Effort {
  std::uint32_t buckets;
  std::uint32_t elements;
};
constexpr Effort glance{8, 256};
constexpr Effort survey{128, 2048};
/// Exact up to the default `split_at`, since a few values may hold most of the bytes.
constexpr Effort whole_key{1, 8192};

/// An estimate for the whole key.
struct Size {
  double elements = 0;
  double bytes = 0;
};

/// Of a plain or stable key. Nothing if it has changed since it was seen.
io::Task<std::optional<Size>> measure(parts::Store& store, const Collection& type, parts::Seen seen,
                                      Effort effort) {
  const std::uint32_t buckets = seen->descriptor ? bucket_count(*seen) : 1;
  const std::uint32_t count = std::min(buckets, effort.buckets);
  const auto first = static_cast<std::uint32_t>(store.random() % buckets);
  std::vector<cluster::Command> commands;
  for (std::uint32_t i = 0; i < count; ++i) {
    const std::string name =
        seen->descriptor ? seen->descriptor->layout.name((first + i) % buckets) : seen->key;
    commands.push_back(cluster::Command::on_key(type.length, name));
    commands.emplace_back(cluster::slot_of(name), "MEMORY", "USAGE", name, "SAMPLES", effort.elements);
  }
  const auto replies = co_await cluster::try_all(store.sender(), std::move(commands));
  Size size;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (replies[i].is_wrong_type()) co_return std::nullopt;
    if (i % 2 == 1 && cluster::is_refusal(replies[i])) continue;  // Then the count alone decides.
    if (replies[i].is_error()) co_await io::fail(replies[i].text);
    (i % 2 == 0 ? size.elements : size.bytes) += static_cast<double>(replies[i].integer) * buckets / count;
  }
  co_return size;
}

/// The average of `buckets` buckets as a share of what is big.
double fullness(const LiveRule& rule, Size size, std::uint32_t buckets) {
  const std::uint64_t split_at = rule.split_at > 0 ? rule.split_at : config::Rule{}.split_at;
  const double by_count = size.elements / static_cast<double>(split_at);
  const double by_bytes = size.bytes / static_cast<double>(std::max<std::uint64_t>(rule.split_size, 1));
  // More buckets do nothing for elements that already have one each.
  return std::max(by_count, buckets > 1 ? std::min(by_bytes, size.elements) : by_bytes) / buckets;
}

std::uint32_t buckets_for(const LiveRule& rule, Size size) {
  if (rule.layout.buckets != 0) return rule.layout.buckets;
  std::uint32_t buckets = growth;
  while (buckets < most_buckets && fullness(rule, size, buckets) > 1) buckets *= growth;
  return buckets;
}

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
  if (size && buckets > 1 && fullness(rule, *size, buckets) > 1)
    size = co_await measure(store, type, seen, survey);
  if (!size) co_return Verdict{.fullness = 1};

  Verdict verdict{fullness(rule, *size, buckets), 0, *size};
  const bool unfinished = !plain && buckets == 1;
  const bool always = plain && rule.split_at == 0 && size->elements > 0;
  if (verdict.fullness > 1 || unfinished || always) verdict.buckets = buckets_for(rule, *size);
  co_return verdict;
}

/// Does nothing if someone else changes the key first.
io::Task<> spread(parts::Store& store, const Collection& type, parts::Seen seen, const LiveRule& rule,
                  Verdict verdict) {
  const io::Instant start = store.now();
  if (!seen->descriptor) seen = co_await parts::adopt(store, seen, rule.number);
  if (!seen || !is_split(type, *seen) || is_moving(*seen) || bucket_count(*seen) >= verdict.buckets)
    co_return {};

  parts::Layout target = store.new_layout(seen->key, type.kind, rule.number);
  target.parts = parts::PartSet::first(verdict.buckets);
  const auto element_bytes =
      static_cast<std::uint64_t>(verdict.size.bytes / std::max(verdict.size.elements, 1.0));
  Cargo cargo{store.sender(), type, target, element_bytes};
  auto moved = co_await io::attempt(parts::move(store, seen, target, cargo));
  // A fence in the target means that the key was deleted, or the move aborted.
  if (!moved && moved.failure.message != resp::wrong_type) co_await io::fail(moved.failure.message);
  if (!moved || !*moved) co_return {};
  const auto took = std::chrono::duration_cast<parts::Millis>(store.now() - start);
  io::log_info("moved " + io::quoted(seen->key) + " (rule " + io::quoted(rule.name) + ", about " +
               std::to_string(static_cast<std::uint64_t>(verdict.size.elements)) + " elements) into " +
               std::to_string(verdict.buckets) + " buckets in " + std::to_string(took.count()) + " ms");
  co_return {};
}

}  // namespace

io::Task<double> judge(Engine& engine, const Collection& type, std::string key, const LiveRule& rule) {
  parts::Store& store = engine.store();
  for (int moves = 0; moves < most_moves; ++moves) {
    const parts::Seen seen = co_await store.open(key);
    if (seen->type != parts::name_of(type.kind)) co_return 0;
    if (seen->descriptor && is_moving(*seen)) break;
    const Verdict verdict = co_await weigh(store, type, seen, rule);
    if (verdict.buckets == 0 || !rule.active) co_return verdict.fullness;
    const bool allowed = co_await may_split(engine, rule);
    if (!allowed) co_return 0;
    co_await spread(store, type, seen, rule, verdict);
    if (seen->expires) co_await splitting::offer_for_eviction(engine, key);
  }
  co_return 1;
}

io::Task<std::uint32_t> buckets_for_new(Engine& engine, const Collection& type, const LiveRule* rule,
                                        double elements, double bytes) {
  if (rule == nullptr || !rule->active) co_return 0;
  const Strategy& strategy = strategy_of(*rule);
  const Size size{elements, bytes};
  if (!strategy.splits || strategy.kind != type.kind) co_return 0;
  if (rule->split_at > 0 && fullness(*rule, size, 1) <= 1) co_return 0;
  const bool allowed = co_await may_split(engine, *rule);
  co_return allowed ? buckets_for(*rule, size) : 0;
}

io::Task<> tidy(Engine& engine, const Collection& type, parts::Seen seen) {
  const auto first = static_cast<std::uint32_t>(engine.store().random() % bucket_count(*seen));
  co_await end_when_empty(engine.store(), type, seen, first);
  if (bucket_count(*seen) == 1) engine.sample(seen->key);
  co_return {};
}

}  // namespace keyfan::strategies::bucketed
