#include "parts/lifecycle.hpp"

#include "cluster/topology.hpp"
#include "parts/endings.hpp"
#include "parts/failures.hpp"
#include "parts/fences.hpp"
#include "parts/index.hpp"
#include "parts/locks/lock.hpp"
#include "parts/move_number.hpp"
#include "parts/mover.hpp"
#include "parts/segments.hpp"
#include "parts/ticket.hpp"
#include "rules/record_keeper.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

const cluster::Script adopt_script{
    "allow-oom",
#include "parts/adopt.lua.inc"
};

const cluster::Script replace_script{
    "allow-oom",
#include "parts/replace.lua.inc"
};

constexpr std::string_view too_slow = "writing the value took too long";

/// Gives the name of a plain, absent or fully fenced key to `next`, or to nothing.
io::Task<resp::Value> replace(Store& store, const Sighting& seen, const std::optional<Layout>& next,
                              bool plain, const Expiry& expiry, const std::string& before, bool wants_old,
                              std::string_view seal = {}) {
  const cluster::Slot slot = cluster::slot_of(seen.key);
  std::vector<std::string> keys{seen.key};
  if (next) keys.push_back(plain ? next->name(0) : never_key(slot));
  if (!next && is_end_awaited(seen.key)) keys.insert(keys.end(), {never_key(slot), endings_in(slot)});
  if (!seal.empty()) keys.emplace_back(seal);
  Command command = Command::eval(replace_script, slot, keys.size(), keys);
  command.add(seen.descriptor ? seen.stored : seen.type, before,
              next && !plain ? first_descriptor(store, *next).text() : "", expiry.text(),
              Expiry::set(seen.expires).text(), wants_old ? "1" : "0", seal.empty() ? "" : "1");
  store.leases().forget(seen.key);
  return cluster::call(store.sender(), std::move(command));
}

/// Marks the key as dying and sees that through. False if its descriptor has changed.
io::Task<bool> end(Store& store, Seen seen, Descriptor dying, std::optional<NodeTime> before,
                   std::string_view seal = {}) {
  dying.state = State::dying;
  // With a TTL, it could vanish before its successor is installed.
  const Expiry never = Expiry::set(std::nullopt);
  const Seen marked = co_await store.swap(seen, std::move(dying), never, before, seal);
  if (!marked) co_return false;
  co_await io::sequel(finish_dying(store, marked));
  co_return true;
}

io::Task<> free_parts(Store& store, Seen seen) {
  const Descriptor& dying = *seen->descriptor;
  if (dying.layout.kind == Kind::list) co_await segments::free_all(store.sender(), dying.layout);
  co_await retire(store, dying.layout, seen->key, dying.move != 0);
  if (dying.target) co_await retire(store, *dying.target, seen->key, false);
  co_return {};
}

/// Ends every lease on a dying key's parts, and leaves its data for the janitor, which waits for replicas. If
/// a failover brings the key back first, `reopen` restores the parts, as it does after a move.
io::Task<> shut_away(Store& store, Seen seen) {
  Descriptor last = *seen->descriptor;
  // A list's own parts share its descriptor's slot, and so its fate. Its segments need no fence.
  if (last.layout.kind == Kind::list)
    co_return co_await retire(store, last.layout, seen->key, last.move != 0);
  last.move = next_move(*seen);
  const std::vector<std::uint32_t> parts = last.layout.parts.list();
  co_await past_locks(store.sender(), last.layout, parts, gate_steps(last, parts, "divert", "held"));
  co_return {};
}

}  // namespace

Descriptor first_descriptor(Store& store, Layout layout) {
  return {.layout = std::move(layout), .generation = static_cast<std::uint16_t>(store.random())};
}

Draft::Draft(Store& store, const Seen& seen, Layout planned)
    : layout(std::move(planned)),
      deadline(store.node_now(*seen) + owner_time),
      barrier(store.sender()),
      store_(&store),
      key_(seen->key),
      renewed_(store.now()) {}

io::Task<Draft> Draft::begin(Store& store, Seen seen, Layout layout) {
  Draft draft{store, seen, std::move(layout)};
  const auto entered =
      co_await io::attempt(index::enter(store.sender(), draft.layout, seen->key, draft.deadline));
  if (!entered) {
    std::vector<cluster::Slot> shard(1, index::slot_of(draft.layout.id));
    co_await draft.give_way(std::move(shard), entered.failure.message);
  }
  co_return std::move(draft);
}

io::Task<std::vector<resp::Value>> Draft::write(std::vector<Command> commands) {
  is_secure_ = false;
  std::vector<cluster::Slot> slots;
  const cluster::Topology& map = store_->sender().topology();
  for (Command& command : commands) {
    slots.push_back(command.slot());
    if (map.owner(command.slot()) != map.owner(layout.start)) command.impatient();
  }
  auto replies = co_await cluster::try_all(store_->sender(), std::move(commands));
  for (const resp::Value& reply : replies) {
    if (reply.is_wrong_type()) co_await io::fail(io::not_run(too_slow));
    if (reply.is_error()) co_await give_way(slots, reply.text);
  }
  co_return std::move(replies);
}

io::Task<> Draft::give_way(std::vector<cluster::Slot> slots, std::string error) {
  if (!io::Fault::of(error).is_outage()) co_await io::fail(error);
  std::erase(slots, layout.start);
  if (slots.empty()) co_await io::fail(error);
  // It notes which node is in trouble. If none is, a slot was migrating, and the next try may find it done.
  co_await barrier.pass_slots(std::move(slots));
  co_return co_await abandon();
}

io::Task<> Draft::secure() {
  if (is_abandoned_) co_await io::start_over();
  if (!is_secure_) is_secure_ = co_await barrier.pass_slots(index::slots_behind(layout));
  if (!is_secure_) co_await abandon();
  co_return {};
}

io::Task<> Draft::abandon() {
  is_abandoned_ = true;
  co_await io::attempt(retire(*store_, layout, key_, false, false));
  co_await io::start_over();
  co_return {};
}

io::Task<> Draft::keep_alive() {
  const io::Instant now = store_->now();
  if (now - renewed_ < owner_time / 3) co_return {};
  // The rule may have ended during a stall, whether or not a janitor has come by.
  if (now - renewed_ >= owner_time) co_await io::fail(io::not_run(too_slow));
  const NodeTime later = deadline + std::chrono::duration_cast<Millis>(now - renewed_);
  const bool renewed = co_await index::renew(store_->sender(), layout.id, later);
  if (!renewed) co_await io::fail(io::not_run(too_slow));
  deadline = later;
  renewed_ = now;
  co_return {};
}

io::Task<> Draft::discard() { return retire(*store_, layout, key_, false); }

io::Task<bool> install(Store& store, Seen seen, Draft& draft, Expiry expiry, bool plain,
                       std::optional<std::string>* old_text) {
  co_await draft.keep_alive();
  std::string seal;
  if (plain && draft.barrier.has_replicas()) {
    // A failover may leave only its first writes. One from now on takes the seal too, and an earlier one
    // shows here.
    seal = ticket::name(reserved_prefix, draft.layout.start, draft.layout.id);
    co_await cluster::call(store.sender(), ticket::open(seal));
    const bool is_whole = co_await draft.barrier.pass_in_order(draft.layout.start);
    if (!is_whole) co_await io::fail(unreplicated());
  }
  if (!plain) {
    if (draft.needs_replicas) co_await draft.secure();
    const bool indexed = co_await index::contains(store.sender(), draft.layout.id);
    if (!indexed) {
      co_await io::attempt(draft.discard());
      co_await io::fail(io::not_run("a flush took some of the value while it was written"));
    }
  }
  if (seen->descriptor) {
    Descriptor dying = *seen->descriptor;
    dying.successor = draft.layout;
    dying.successor_is_plain = plain;
    dying.successor_expires = expiry.changes ? expiry.at : seen->expires;
    co_return co_await end(store, seen, std::move(dying), draft.deadline, seal);
  }
  if (!plain) co_await rules::check_may_split(store.sender(), seen->key, draft.layout.rule);
  const std::optional<Layout> next = draft.layout;
  const std::string before = std::to_string(millis_of(draft.deadline));
  const resp::Value reply =
      co_await replace(store, *seen, next, plain, expiry, before, old_text != nullptr, seal);
  if (old_text != nullptr && !reply[0].is_null()) *old_text = reply[0].text;
  co_return !reply.is_null();
}

io::Task<Seen> adopt(Store& store, Seen seen, std::uint32_t rule, std::string shape) {
  const std::optional<Kind> kind = kind_named(seen->type);
  if (!kind || seen->descriptor) co_return nullptr;
  Layout layout = store.new_layout(seen->key, *kind, rule);
  layout.parts = *kind == Kind::list ? segments::own_parts() : PartSet::first(1);
  layout.shape = std::move(shape);
  Draft draft = co_await Draft::begin(store, seen, layout);
  const bool replicated = co_await draft.barrier.pass(index::slot_of(layout.id));
  if (!replicated) co_await io::fail(unreplicated());
  co_await rules::check_may_split(store.sender(), seen->key, rule);
  // The deadline counts from the look, so that a stall cannot split a key long after its rule has ended.
  Command script = Command::eval(adopt_script, layout.start, 3, seen->key, layout.name(0),
                                 never_key(layout.start), seen->type, first_descriptor(store, layout).text(),
                                 millis_of(seen->now + owner_time), Expiry::set(seen->expires).text());
  const Seen adopted = co_await store.observe(seen->key, std::move(script));
  co_return adopted && adopted->descriptor ? adopted : nullptr;
}

io::Task<bool> give_name_to_target(Store& store, Seen seen) {
  const Expiry expiry = Expiry::set(seen->expires);
  const std::string before = std::to_string(millis_of(seen->descriptor->deadline));
  const resp::Value reply =
      co_await replace(store, *seen, seen->descriptor->target, true, expiry, before, false);
  co_return !reply.is_null();
}

io::Task<bool> remove(Store& store, Seen seen) { return end(store, seen, *seen->descriptor, std::nullopt); }

io::Task<> end_leases(Store& store, Seen held) {
  const Layout& layout = held->descriptor->layout;
  if (layout.kind == Kind::list) co_return {};
  const io::Instant leases_end = store.now() + lease_time;
  const std::vector<std::uint32_t> parts = layout.parts.list();
  std::vector<Command> steps = gate_steps(*held->descriptor, parts, "divert", "held");
  for (Command& step : steps) step.impatient();
  const auto diverted = co_await io::attempt(past_locks(store.sender(), layout, parts, std::move(steps)));
  if (diverted) co_return {};
  if (!diverted.failure.is_outage()) co_await io::fail(diverted.failure);
  co_await io::sleep(store.sender().clock(), leases_end - store.now());
  co_return {};
}

io::Task<> free_replaced(Store& store, Seen held, const ReplicaBarrier& barrier) {
  store.leases().forget(held->key);
  const bool replicated = co_await barrier.pass(cluster::slot_of(held->key));
  if (replicated) co_await io::attempt(free_parts(store, held));
  co_return {};
}

io::Task<> finish_dying(Store& store, Seen seen) {
  const Descriptor& dying = *seen->descriptor;
  const io::Instant leases_end = store.now() + lease_time;
  // A failover must not bring back a descriptor whose parts are fenced, but nobody can use the key until this
  // is done. So past a replica that lags, the old value is only shut away.
  const ReplicaBarrier barrier{store.sender()};
  const bool replicated = co_await barrier.pass(cluster::slot_of(seen->key));
  io::Task<> fencing = replicated ? free_parts(store, seen) : shut_away(store, seen);
  const auto fenced = co_await io::attempt(std::move(fencing));
  if (!fenced) {
    if (!fenced.failure.is_outage()) co_await io::fail(fenced.failure);
    // The janitor fences the parts that are out of reach. A command that still gets to one began before the
    // leases ran out, and so before the key ended.
    co_await io::sleep(store.sender().clock(), leases_end - store.now());
  }

  const Expiry expiry = Expiry::set(dying.successor_expires);
  if (dying.successor && !dying.successor_is_plain) {
    co_await store.swap(seen, first_descriptor(store, *dying.successor), expiry);
    co_return {};
  }
  const std::string no_deadline;
  co_await replace(store, *seen, dying.successor, true, expiry, no_deadline, false);
  co_return {};
}

}  // namespace keyfan::parts
