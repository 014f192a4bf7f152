#include "forms/splitting/evictable.hpp"

#include <algorithm>

#include "forms/splitting/splitting.hpp"
#include "parts/evictable.hpp"
#include "parts/index.hpp"
#include "parts/segments.hpp"

namespace keyfan::splitting {
namespace {

using parts::Kind;

constexpr int most_tries = 4;
constexpr std::size_t parts_checked = 16;

/// Whether the key can do without a part: a string becomes a miss, and `evictable` accepts losing a bucket
/// or a list.
bool bears_loss(const LiveRule* rule, Kind kind) {
  if (kind == Kind::string) return true;
  return rule != nullptr && rule->evictable && kind != Kind::bloom;
}

bool is_on_offer(const Engine& engine, const parts::Sighting& seen) {
  if (!seen.descriptor || !seen.expires || seen.descriptor->state != parts::State::stable) return false;
  const parts::Layout& layout = seen.descriptor->layout;
  return bears_loss(engine.rules()->find(seen.key), layout.kind) && split_form(layout.kind).may_offer(layout);
}

io::Task<> offer(Engine& engine, std::string key, std::optional<parts::PartSet> added,
                 std::vector<parts::Id> segments = {}) {
  const LiveRule* rule = engine.rules()->find(key);
  const FormTraits& form = traits_of(rule);
  if (!form.splits || !(form.splits_kind(Kind::string) || bears_loss(rule, form.kind))) co_return {};
  const Eviction policy = co_await eviction(engine);
  if (!policy.expiring_keys) co_return {};
  for (int tries = 0; tries < most_tries; ++tries) {
    const parts::Seen seen = co_await engine.store().open(key);
    if (!is_on_offer(engine, *seen)) break;
    const parts::Layout& layout = seen->descriptor->layout;
    // A list offers only its segments: the loss of an end or the directory would not show.
    if (layout.kind == Kind::list && !added) {
      const parts::segments::Visit visit = [&](std::vector<parts::Id> page) {
        return offer_segments(engine, key, std::move(page));
      };
      co_return co_await parts::segments::for_each(engine.sender(), layout, visit);
    }
    parts::PartSet some = added.value_or(layout.parts);
    const bool done = co_await parts::make_evictable(engine.store(), seen, std::move(some), segments);
    if (done) break;
  }
  co_return {};
}

}  // namespace

void expect_expiry(Engine& engine, const parts::Sighting& seen, parts::Id id,
                   std::optional<parts::NodeTime> at) {
  // Beside a longer life, the wait for the janitor's usual pass adds little.
  constexpr parts::Millis short_life{100'000};
  if (!at || *at - seen.now >= short_life) return;
  const parts::Millis left = std::max(parts::Millis{0}, *at - engine.store().node_now(seen));
  engine.spawn(parts::index::expect_expiry(engine.sender(), id, left));
}

io::Task<> offer_for_eviction(Engine& engine, std::string key, std::optional<parts::PartSet> added) {
  co_await io::attempt(offer(engine, std::move(key), std::move(added)));
  co_return {};
}

io::Task<> offer_segments(Engine& engine, std::string key, std::vector<parts::Id> ids) {
  const std::optional<parts::PartSet> no_parts{std::in_place};
  if (!ids.empty()) co_await io::attempt(offer(engine, std::move(key), no_parts, std::move(ids)));
  co_return {};
}

io::Task<> check_offer(Engine& engine, parts::Seen seen) {
  if (!is_on_offer(engine, *seen)) co_return {};
  const Eviction policy = co_await eviction(engine);
  if (!policy.expiring_keys) co_return {};
  const parts::Layout& layout = seen->descriptor->layout;
  std::vector<cluster::Command> commands;
  commands.reserve(parts_checked);
  if (layout.kind == Kind::list) {
    const auto ids = co_await parts::segments::sample(engine.sender(), layout, parts_checked);
    for (const parts::Id id : ids) commands.push_back(parts::segments::on(layout, id, "PTTL"));
  } else {
    const std::vector<std::uint32_t> all = layout.parts.list();
    const std::uint64_t first = engine.store().random() >> 1;
    for (std::size_t i = 0; i < std::min(parts_checked, all.size()); ++i) {
      const std::uint32_t part = all[(first + i) % all.size()];
      commands.emplace_back(layout.slot(part), "PTTL", layout.name(part));
    }
  }
  const auto ttls = co_await cluster::call_all(engine.sender(), std::move(commands));
  if (std::ranges::any_of(ttls, [](const resp::Value& ttl) { return ttl.integer == -1; }))
    co_await offer_for_eviction(engine, seen->key);
  co_return {};
}

}  // namespace keyfan::splitting
