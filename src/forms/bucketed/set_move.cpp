#include <algorithm>
#include <limits>

#include "engine/events/announce.hpp"
#include "engine/permit.hpp"
#include "forms/bucketed/emptiness.hpp"
#include "forms/bucketed/set.hpp"
#include "forms/bucketed/whole.hpp"
#include "forms/locking/transaction.hpp"
#include "parts/fences.hpp"
#include "parts/replicas.hpp"
#include "parts/through.hpp"

namespace keyfan::bucketed {
namespace {

using cluster::Command;

const cluster::Script lock_for_script{
    "allow-oom",
#include "forms/bucketed/lock_for.lua.inc"
};
const cluster::Script leave_script{
    "allow-oom",
#include "forms/bucketed/leave.lua.inc"
};

/// Well short of a lock's time, in case a slot moves to a node whose clock is behind.
constexpr parts::Millis removal_time = parts::owner_time / 2;

struct Lock {
  /// Answers 0 if the lock has been lost.
  [[nodiscard]] Command lasting(parts::Millis time) const {
    return Command::eval(lock_for_script, cluster::slot_of(name), 1, name, token, time.count());
  }

  std::string name;
  std::uint64_t token;
};

/// `name key member`, wherever the key's members lie. An error is a failure.
io::Task<bool> on_member(Engine& engine, std::string_view name, std::string_view key,
                         std::string_view member) {
  std::vector<std::string> words{std::string{name}, std::string{key}, std::string{member}};
  const resp::Frame reply = co_await engine.step(std::move(words));
  if (resp::is_error(reply)) co_await io::fail(std::string{resp::payload(reply)});
  co_return resp::payload(reply) == "1";
}

/// The keys of leave.lua.
std::vector<std::string> keys_of(const parts::Sighting& source, std::uint32_t bucket) {
  if (!source.descriptor) return {source.key};
  const parts::Layout& layout = source.descriptor->layout;
  if (is_moving(source)) return parts::gate_keys(layout, bucket);
  return {layout.name(bucket)};
}

/// Removes the member from the source, and never once the lock has ended: that could undo a move back. The
/// removal's deadline is on its own node's clock, and counts from before the lock was renewed, so no stall of
/// this proxy or of the request can stretch it.
io::Task<> leave(Engine& engine, Call call, const Lock& lock) {
  const std::string_view from = call.words[1];
  const std::string_view member = call.words[3];
  parts::Store& store = engine.store();
  parts::Seen seen = co_await store.lease(std::string{from});
  for (parts::Patience patience{engine.sender()}; seen->type == parts::name_of(sets.kind);) {
    const std::uint32_t bucket = seen->descriptor ? parts::bucket_of(member, bucket_count(*seen)) : 0;
    const std::vector<std::string> keys = keys_of(*seen, bucket);
    parts::NodeTime start = seen->now;
    if (seen->descriptor) start = co_await time_beside(engine, keys[0]);
    const resp::Value renewed = co_await cluster::call(engine.sender(), lock.lasting(parts::owner_time));
    if (renewed.integer == 0)
      co_await io::fail(
          io::unknown_outcome("SMOVE took too long, and may have left the member in both sets"));

    Command removal = Command::eval(leave_script, cluster::slot_of(keys[0]), keys.size(), keys,
                                    parts::millis_of(start + removal_time), member);
    const resp::Value left = co_await cluster::try_call(engine.sender(), std::move(removal));
    if (left.is_null() || left.is_wrong_type()) {
      seen = co_await parts::reopen(store, seen, patience);
      continue;
    }
    if (left.is_error()) co_await io::fail(left.text);
    if (!seen->descriptor) events::note(engine, call, events::Teller::redis, from);
    if (seen->descriptor) co_await store.check_fresh(seen);
    if (left.integer == 0) co_await end_when_empty(store, sets, seen, bucket);
    break;
  }
  co_return {};
}

/// Waits until a failover cannot drop the member from the destination, since it is about to leave the source.
/// A replica that lags delays the move only briefly.
io::Task<> secure(Engine& engine, std::string_view to, std::string_view member,
                  parts::ReplicaBarrier barrier) {
  const parts::Seen seen = co_await engine.store().lease(std::string{to});
  cluster::Slot slot = cluster::slot_of(to);
  if (is_split(sets, *seen))
    slot = seen->descriptor->layout.slot(parts::bucket_of(member, bucket_count(*seen)));
  co_await barrier.pass(slot);
  co_return {};
}

Reply move_member(Engine& engine, Call call, const Lock& lock) {
  const std::string_view from = call.words[1];
  const std::string_view to = call.words[2];
  const std::string_view member = call.words[3];
  const bool present = co_await on_member(engine, "SISMEMBER", from, member);
  if (from == to) co_return resp::integer(present ? 1 : 0);
  if (!present) {
    // Redis faults the destination's type only if the source exists.
    const parts::Seen source = co_await engine.store().open(std::string{from});
    if (source->exists()) co_await on_member(engine, "SISMEMBER", to, member);
    co_return resp::integer(0);
  }
  const parts::ReplicaBarrier barrier{engine.sender()};
  events::note(engine, call, events::Teller::steps, to);
  co_await on_member(engine, sets.add, to, member);
  co_await io::took_effect();
  co_await secure(engine, to, member, barrier);
  co_await leave(engine, call, lock);
  co_return resp::integer(1);
}

bool may_cross_slots(const Engine& engine, const Call& call) {
  return std::ranges::any_of(call.words.subspan(1, 2), [&](std::string_view key) {
    return traits_of(engine.rules()->find(key)).splits_kind(sets.kind);
  });
}

}  // namespace

Reply smove(Engine& engine, Call call) {
  const bool is_lockable = locking::is_lockable(*engine.rules(), call);
  if (!call.is_in_one_slot() && !is_lockable && !may_cross_slots(engine, call))
    co_return resp::error(resp::cross_slot);
  auto native = co_await try_natively(engine, call);
  if (native) co_return std::move(*native);

  const bool is_relaxed = engine.is_relaxed(leading_rule(call, *engine.rules()));
  if (is_lockable && !is_relaxed) co_return co_await locking::run_alone(engine, call);

  // Without locks, moves of one member take turns. Two out of one set
  // would otherwise both succeed, and two in opposite directions would each remove what the other has added.
  const std::uint32_t hash = parts::bucket_of(call.words[3], std::numeric_limits<std::uint32_t>::max());
  const Lock lock{std::string{parts::reserved_prefix} + "smove:" + std::to_string(hash),
                  engine.store().random()};
  for (parts::Patience patience{engine.sender()};;) {
    Command take = Command::on_key("SET", lock.name, lock.token, "NX", "PX", parts::owner_time.count());
    const resp::Value taken = co_await cluster::call(engine.sender(), std::move(take));
    if (!taken.is_null()) break;
    const auto waited = co_await io::attempt(patience.wait());
    if (!waited) co_return resp::error(io::not_run("another SMOVE of that member is under way"));
  }
  auto reply = co_await io::attempt(move_member(engine, call, lock));
  // A removal of unknown outcome may still arrive, so then the lock stays until it expires.
  if (reply || !reply.failure.may_have_run())
    co_await cluster::frame(engine.sender(), lock.lasting(parts::Millis::zero()));
  co_return reply ? std::move(*reply) : resp::error(reply.failure.message);
}

}  // namespace keyfan::bucketed
