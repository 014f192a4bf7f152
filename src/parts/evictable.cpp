#include "parts/evictable.hpp"

#include "parts/failures.hpp"
#include "parts/fences.hpp"
#include "parts/move_number.hpp"
#include "parts/mover.hpp"
#include "parts/replicas.hpp"
#include "parts/segments.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

const cluster::Script evictable_script{
    "allow-oom",
#include "parts/evictable.lua.inc"
};

}  // namespace

io::Task<bool> make_evictable(Store& store, Seen seen, PartSet parts, std::vector<Id> segment_ids) {
  const ReplicaBarrier barrier{store.sender()};
  Descriptor next = *seen->descriptor;
  next.move = next_move(*seen, true);
  const Seen noted = co_await store.swap(seen, next);
  if (!noted) co_return false;
  // A failover must not keep the TTLs and drop the number that tells of them.
  const bool replicated = co_await barrier.pass(cluster::slot_of(seen->key));
  if (!replicated) co_await io::fail(unreplicated());
  std::vector<Command> commands;
  const auto give = [&](const Layout& layout, std::uint32_t part) {
    commands.push_back(Command::eval(evictable_script, layout.slot(part), 4, gate_keys(layout, part),
                                     next.move, name_of(layout.kind)));
  };
  for (const std::uint32_t part : parts.list()) {
    // An abort would not reach the gate of any other.
    if (next.layout.parts.contains(part)) give(next.layout, part);
  }
  for (const Id id : segment_ids) give(segments::layout_of(next.layout, id), 0);
  co_await cluster::call_all(store.sender(), std::move(commands));
  co_return true;
}

io::Task<bool> persist(Store& store, Seen seen) {
  const Expiry never = Expiry::set(std::nullopt);
  if (!seen->expires || !may_have_ttls(*seen->descriptor)) {
    const Seen changed = co_await store.swap(seen, *seen->descriptor, never);
    co_return changed != nullptr;
  }

  // An abort visits every part, takes its TTL and sets its gate; and anyone may finish it.
  const ReplicaBarrier barrier{store.sender()};
  Descriptor aborting = *seen->descriptor;
  if (aborting.state == State::stable) aborting.move = next_move(*seen);
  aborting.state = State::aborting;
  seen = co_await store.swap(seen, aborting);
  if (!seen || !seen->descriptor) co_return false;
  co_await abort_move(store, seen);
  seen = co_await store.open(seen->key);
  // A replica that lags is passed over: if it is promoted, it has lost no more than this write.
  co_await barrier.pass_slots(aborting.layout.slots());

  // Other changes of the descriptor, such as a string's growth, give no part a TTL.
  Patience patience{store.sender()};
  while (seen->descriptor && seen->descriptor->layout.id == aborting.layout.id &&
         seen->descriptor->move == aborting.move && seen->expires) {
    const Seen changed = co_await store.swap(seen, *seen->descriptor, never);
    if (changed) co_return true;
    co_await patience.wait();
    seen = co_await store.open(seen->key);
  }
  co_return false;
}

}  // namespace keyfan::parts
