#include "strategies/evictable.hpp"

#include <algorithm>

#include "parts/evictable.hpp"
#include "strategies/chunked/shape.hpp"
#include "strategies/splitting.hpp"

namespace keyfan::strategies::splitting {
namespace {

using parts::Kind;

constexpr int most_tries = 4;
constexpr std::size_t parts_checked = 16;

/// Whether the key can do without a part: a string becomes a miss, and `evictable` accepts losing a bucket.
bool bears_loss(const LiveRule* rule, Kind kind) {
  if (kind == Kind::string) return true;
  return rule != nullptr && rule->evictable &&
         (kind == Kind::hash || kind == Kind::set || kind == Kind::zset);
}

bool is_on_offer(const Engine& engine, const parts::Sighting& seen) {
  if (!seen.descriptor || !seen.expires || seen.descriptor->state != parts::State::stable) return false;
  const parts::Layout& layout = seen.descriptor->layout;
  if (!bears_loss(engine.rules()->find(seen.key), layout.kind)) return false;
  if (layout.kind != Kind::string) return true;
  // A raw part has no marker that would show its loss.
  const auto shape = chunked::Shape::parse(layout.shape);
  return shape && !shape->raw;
}

io::Task<> offer(Engine& engine, std::string key, std::optional<parts::PartSet> added) {
  const LiveRule* rule = engine.rules()->find(key);
  if (rule == nullptr || !bears_loss(rule, strategy_of(*rule).kind)) co_return {};
  const Eviction policy = co_await eviction(engine);
  if (!policy.expiring_keys) co_return {};
  for (int tries = 0; tries < most_tries; ++tries) {
    const parts::Seen seen = co_await engine.store().open(key);
    if (!is_on_offer(engine, *seen)) break;
    parts::PartSet some = added.value_or(seen->descriptor->layout.parts);
    const bool done = co_await parts::make_evictable(engine.store(), seen, std::move(some));
    if (done) break;
  }
  co_return {};
}

}  // namespace

io::Task<> offer_for_eviction(Engine& engine, std::string key, std::optional<parts::PartSet> added) {
  co_await io::attempt(offer(engine, std::move(key), std::move(added)));
  co_return {};
}

io::Task<> check_offer(Engine& engine, parts::Seen seen) {
  if (!is_on_offer(engine, *seen)) co_return {};
  const Eviction policy = co_await eviction(engine);
  if (!policy.expiring_keys) co_return {};
  const parts::Layout& layout = seen->descriptor->layout;
  const std::vector<std::uint32_t> all = layout.parts.list();
  const std::uint64_t first = engine.store().random() >> 1;
  std::vector<cluster::Command> commands;
  commands.reserve(parts_checked);
  for (std::size_t i = 0; i < std::min(parts_checked, all.size()); ++i) {
    const std::uint32_t part = all[(first + i) % all.size()];
    commands.emplace_back(layout.slot(part), "PTTL", layout.name(part));
  }
  const auto ttls = co_await cluster::call_all(engine.sender(), std::move(commands));
  if (std::ranges::any_of(ttls, [](const resp::Value& ttl) { return ttl.integer == -1; }))
    co_await offer_for_eviction(engine, seen->key);
  co_return {};
}

}  // namespace keyfan::strategies::splitting
