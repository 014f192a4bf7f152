#include "forms/bucketed/moves.hpp"

#include "engine/pace.hpp"
#include "forms/bucketed/cargo.hpp"
#include "forms/bucketed/collections.hpp"
#include "forms/splitting/evictable.hpp"
#include "io/log.hpp"

namespace keyfan::bucketed {
namespace {

constexpr int most_tries = 8;

/// Null unless the key is split, and bucketed.
const Collection* type_of(const parts::Sighting& seen) {
  for (const Collection* type : {&hashes, &sets, &zsets}) {
    if (is_split(*type, seen)) return type;
  }
  return nullptr;
}

}  // namespace

io::Task<bool> move_into(Engine& engine, const Collection& type, parts::Seen seen, const LiveRule& rule,
                         std::uint32_t buckets, Size size) {
  parts::Store& store = engine.store();
  const io::Instant start = store.now();
  const parts::Layout target = layout_for(store, type, seen->key, rule, buckets);
  Cargo cargo{store.sender(), type, target, size.element_bytes()};
  PacedCargo paced{engine, cargo};
  const bool moved = co_await parts::move(store, seen, target, paced);
  if (!moved) co_return false;
  const auto took = std::chrono::duration_cast<parts::Millis>(store.now() - start);
  io::log_info("moved " + io::quoted(seen->key) + " (rule " + io::quoted(rule.name) + ", about " +
               std::to_string(static_cast<std::uint64_t>(size.elements)) + " elements) into " +
               std::to_string(buckets) + " buckets in " + std::to_string(took.count()) + " ms");
  co_return true;
}

io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& /*rule*/) {
  parts::Store& store = engine.store();
  for (int tries = 0; tries < most_tries; ++tries) {
    const parts::Seen seen = co_await parts::open_at_rest(store, key);
    const Collection* type = type_of(*seen);
    if (type == nullptr) co_return false;
    const std::optional<Size> size = co_await measure(store, *type, seen, glance);
    const parts::Layout target = parts::plain_target(store, *seen);
    // A part that gives no size may have a gate that a failover left closed, which a move takes over.
    Cargo cargo{store.sender(), *type, target, size.value_or(Size{}).element_bytes()};
    PacedCargo paced{engine, cargo};
    const bool moved = co_await parts::move_to_plain(store, seen, target, paced);
    if (moved) co_return true;
  }
  co_await io::start_over();
  co_return false;
}

bool misfits(const parts::Descriptor& descriptor, const LiveRule& rule) {
  const parts::Layout& layout = descriptor.layout;
  if (layout.rule != rule.number) return true;
  if (rule.layout.buckets != 0) return layout.parts.size() != rule.layout.buckets;
  return layout.shape == fixed_shape || !is_automatic(layout.parts.size());
}

io::Task<bool> reshape(Engine& engine, parts::Seen seen, const LiveRule& rule) {
  parts::Store& store = engine.store();
  seen = co_await parts::open_at_rest(store, seen->key);
  const Collection* type = type_of(*seen);
  if (type == nullptr || !misfits(*seen->descriptor, rule)) co_return false;
  const Effort effort = bucket_count(*seen) == 1 ? whole_key : survey;
  const std::optional<Size> size = co_await measure(store, *type, seen, effort);
  if (!size) {
    // If the key is still as it was, a failover left a gate closed, and this opens it.
    co_await parts::abort_move(store, seen);
    co_return false;
  }
  const bool moved = co_await move_into(engine, *type, seen, rule, buckets_for(*type, rule, *size), *size);
  if (moved && seen->expires) co_await splitting::offer_for_eviction(engine, seen->key);
  co_return moved;
}

}  // namespace keyfan::bucketed
