#include "forms/bloom/growth.hpp"

#include <map>

#include "cluster/topology.hpp"
#include "io/log.hpp"
#include "parts/failures.hpp"
#include "parts/index.hpp"

namespace keyfan::bloom {
namespace {

using parts::Seen;

struct Unnoted {
  parts::PartSet parts;
  parts::ReplicaBarrier barrier;
};

/// Has an entry for each filter whose notes this thread is making, with the parts that wait for the next.
struct Notes {
  std::map<parts::Id, std::optional<Unnoted>> waiting;
};

bool is_at_rest(const parts::Sighting& seen, parts::Id id) {
  return seen.descriptor && seen.descriptor->layout.id == id &&
         seen.descriptor->state == parts::State::stable;
}

io::Task<> note(parts::Store& store, std::string key, parts::Id id, Unnoted unnoted) {
  constexpr int most_tries = 3;
  Seen seen = co_await store.look(key);
  if (!is_at_rest(*seen, id)) co_return {};
  // A failover must not keep the note and drop the part, which would take the whole filter with it. Part 0
  // shares the descriptor's slot, and so its fate.
  std::vector<cluster::Slot> slots;
  for (const std::uint32_t part : unnoted.parts.list()) {
    if (part != 0) slots.push_back(seen->descriptor->layout.slot(part));
  }
  if (!slots.empty()) {
    const bool replicated = co_await unnoted.barrier.pass_slots(std::move(slots));
    if (!replicated) co_return {};
  }
  for (int tries = 0; tries < most_tries && is_at_rest(*seen, id); ++tries) {
    const Shape shape = co_await shape_of(seen);
    parts::Descriptor next = *seen->descriptor;
    next.layout.shape = shape.text(unnoted.parts);
    if (next.layout == seen->descriptor->layout) break;
    const Seen after = co_await store.swap(seen, std::move(next));
    if (after) break;
    seen = co_await store.look(key);
  }
  co_return {};
}

io::Task<> keep_noting(Engine& engine, std::string key, parts::Id id) {
  auto& waiting = engine.local<Notes>().waiting;
  while (waiting[id]) {
    Unnoted unnoted = std::move(*waiting[id]);
    waiting[id].reset();
    co_await io::attempt(note(engine.store(), key, id, std::move(unnoted)));
  }
  waiting.erase(id);
  co_return {};
}

}  // namespace

io::Task<Shape> shape_of(Seen seen) {
  auto shape = Shape::of(seen->descriptor->layout);
  if (shape) co_return std::move(*shape);
  co_await io::fail("ERR keyfan cannot read the descriptor of " + io::quoted(seen->key));
  co_return {};
}

io::Task<bool> can_reach(Engine& engine, std::string key, std::uint32_t parts) {
  const parts::Layout layout{.start = cluster::slot_of(key)};
  std::map<std::optional<std::size_t>, cluster::Slot> by_node;
  for (std::uint32_t part = 1; part < parts; ++part)
    by_node.try_emplace(engine.sender().topology().owner(layout.slot(part)), layout.slot(part));
  std::vector<cluster::Command> probes;
  probes.reserve(by_node.size());
  for (const auto& [node, slot] : by_node)
    probes.emplace_back(slot, "EXISTS", parts::never_key(slot)).impatient();
  const std::vector<resp::Value> replies = co_await cluster::try_all(engine.sender(), std::move(probes));
  co_return std::ranges::none_of(replies, [](const resp::Value& reply) { return reply.fault().is_outage(); });
}

io::Task<Seen> grow(Engine& engine, Seen seen, const LiveRule& rule) {
  parts::Store& store = engine.store();
  const parts::Id id = seen->descriptor->layout.id;
  const Shape outgrown = co_await shape_of(seen);
  for (parts::Patience patience{engine.sender()};;) {
    const Seen now = co_await store.open(seen->key);
    if (!is_at_rest(*now, id)) co_await io::start_over();
    const Shape shape = co_await shape_of(now);
    if (shape.layers.size() != outgrown.layers.size()) co_return now;

    Shape grown = shape.grown(rule.layout.part_size);
    if (shape.parts() == 1) {
      const bool spreads = co_await can_reach(engine, seen->key, grown.parts());
      if (!spreads) grown = shape.grown(rule.layout.part_size, true);
    }
    parts::Descriptor next = *now->descriptor;
    next.layout.parts = parts::PartSet::first(grown.parts());
    next.layout.shape = grown.text();
    // Should this fail, DEL still finds the new parts by the descriptor, and the janitor by its scan.
    if (grown.parts() != shape.parts())
      co_await io::attempt(parts::index::cover(engine.sender(), id, next.layout.parts));
    const Seen after = co_await store.swap(now, std::move(next));
    if (after && is_at_rest(*after, id)) co_return after;
    co_await patience.wait();
  }
}

void note_used(Engine& engine, const std::string& key, parts::Id id, const parts::PartSet& created,
               const parts::ReplicaBarrier& barrier) {
  if (created.size() == 0) return;
  const auto [entry, is_first] = engine.local<Notes>().waiting.try_emplace(id);
  std::optional<Unnoted>& unnoted = entry->second;
  if (!unnoted) unnoted.emplace(Unnoted{{}, barrier});
  for (const std::uint32_t part : created.list()) unnoted->parts.add(part);
  if (is_first) engine.spawn(keep_noting(engine, key, id));
}

}  // namespace keyfan::bloom
