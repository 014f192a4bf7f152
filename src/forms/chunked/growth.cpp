#include "forms/chunked/growth.hpp"

#include <algorithm>

#include "forms/chunked/reshape.hpp"
#include "forms/splitting/evictable.hpp"
#include "parts/failures.hpp"
#include "parts/fences.hpp"
#include "parts/index.hpp"
#include "parts/lifecycle.hpp"

namespace keyfan::chunked {
namespace {

using cluster::Command;
using Patches = std::vector<Growth::Patch>;

const cluster::Script grow_script{
    "",
#include "forms/chunked/grow.lua.inc"
};

bool is_locked(const Value& value) {
  return !may_grow(*value.seen->descriptor) || value.seen->now < value.shape.locked_until;
}

parts::Descriptor with_shape(const parts::Sighting& seen, const Shape& shape) {
  parts::Descriptor next = *seen.descriptor;
  next.layout.shape = shape.text();
  return next;
}

/// `value` has the writer's stamp, and the length and blank parts from before the growth.
Command write_part(const parts::Layout& layout, const Value& value, std::uint32_t part, const Growth& growth,
                   const Patches& patches) {
  const Shape& before = value.shape;
  std::vector<std::string> keys = parts::gate_keys(layout, part);
  keys.resize(value.is_gated() ? 4 : 1);
  const bool exists = !before.blank.contains(part);
  const std::uint64_t size = marker_size + before.span;
  const std::uint64_t first = exists ? before.place_of(before.length) : marker_size;
  const std::uint64_t last = before.place_of(std::min(growth.length, before.start_of(part + 1)) - 1);
  Command command = Command::eval(grow_script, layout.slot(part), keys.size(), keys, before.stamp, size,
                                  exists ? 1 : 0, first, last);
  for (const Growth::Patch& patch : patches) command.add(before.place_of(patch.offset), patch.bytes);
  return command;
}

/// False if a later writer has stamped one of the parts. A draft is kept alive meanwhile.
io::Task<bool> write_parts(Engine& engine, const Value& value, const parts::Layout& layout,
                           const Growth& growth, parts::Draft* draft) {
  const std::uint64_t batch = batch_for(value.shape.span) / value.shape.span;
  for (auto next = growth.patches.begin(); next != growth.patches.end();) {
    std::vector<Command> commands;
    for (; next != growth.patches.end() && commands.size() < batch; ++next)
      commands.push_back(write_part(layout, value, next->first, growth, next->second));
    if (draft != nullptr) {
      co_await draft->write(std::move(commands));
      co_await draft->keep_alive();
      continue;
    }
    const auto replies = co_await on_parts(engine, value, std::move(commands));
    if (std::ranges::any_of(replies, [](const resp::Value& reply) { return reply.integer == 0; }))
      co_return false;
  }
  co_return true;
}

io::Task<bool> create(Engine& engine, Value value, const LiveRule& rule, const Growth& growth) {
  parts::Layout layout = engine.store().new_layout(value.seen->key, parts::Kind::string, rule.number);
  for (const auto& [part, patches] : growth.patches) layout.parts.add(part);
  Shape made = value.shape;
  made.length = growth.length;
  layout.shape = made.text();
  parts::Draft draft = co_await parts::Draft::begin(engine.store(), value.seen, layout);
  value.shape.blank = layout.parts;
  const auto written = co_await io::attempt(write_parts(engine, value, layout, growth, &draft));
  if (!written && written.failure.is_full()) co_await io::attempt(draft.discard());
  if (!written) co_await io::fail(written.failure);
  const bool installed =
      co_await parts::install(engine.store(), value.seen, draft, parts::Expiry::set(std::nullopt));
  if (installed) co_return true;
  co_await draft.discard();
  co_await io::start_over();
  co_return false;
}

bool is_still_locked(const parts::Sighting& seen, const Value& locked) {
  return seen.descriptor && may_grow(*seen.descriptor) && seen.descriptor->layout == locked.layout();
}

/// Spares the next writer the wait for a lock whose owner has failed.
io::Task<> unlock(Engine& engine, Value locked) {
  locked.shape.locked_until = {};
  // A move may have begun since.
  for (parts::Seen seen = locked.seen; is_still_locked(*seen, locked);) {
    const parts::Seen after = co_await engine.store().swap(seen, with_shape(*seen, locked.shape));
    if (after) break;
    seen = co_await engine.store().look(seen->key);
  }
  co_return {};
}

/// False if the lock has been taken away, or the key is held. Other changes of the descriptor, such as its
/// expiry, do not matter.
io::Task<bool> commit(Engine& engine, Value locked, const Growth& growth) {
  Shape grown = locked.shape;
  grown.length = growth.length;
  grown.locked_until = {};
  grown.blank = {};
  for (const std::uint32_t part : locked.shape.blank.list()) {
    if (!growth.patches.contains(part)) grown.blank.add(part);
  }
  parts::Seen seen = locked.seen;
  while (is_still_locked(*seen, locked)) {
    const parts::Seen after = co_await engine.store().swap(seen, with_shape(*seen, grown));
    if (after) co_return true;
    seen = co_await engine.store().open(seen->key);
  }
  co_return false;
}

}  // namespace

bool may_grow(const parts::Descriptor& descriptor) {
  return descriptor.state == parts::State::stable ||
         (descriptor.state == parts::State::moving && descriptor.target && descriptor.target->shape.empty());
}

std::uint64_t next_stamp(const Value& value) {
  return std::max<std::uint64_t>(value.shape.stamp + 1, parts::millis_of(value.seen->now));
}

io::Task<> cover(Engine& engine, const Value& value, parts::PartSet added) {
  const bool live = co_await parts::index::cover(engine.sender(), value.layout().id, added);
  if (live) co_return {};
  // Either the entry is lost, or the key has moved on and the lock will fail.
  co_await parts::index::enter(engine.sender(), value.layout(), value.seen->key,
                               value.seen->now + parts::owner_time);
  co_await parts::index::cover(engine.sender(), value.layout().id, added);
  co_return {};
}

Turns::Turns(Engine& engine) : engine_(engine), start_(engine.store().now()), progress_(start_) {}

io::Task<> Turns::wait(const Value& value) {
  const io::Instant now = engine_.store().now();
  if (std::exchange(stamp_, value.shape.stamp) != value.shape.stamp) progress_ = now;
  if (now - progress_ > engine_.sender().timeout() || now - start_ > parts::reply_limit)
    co_await io::start_over();
  const std::uint64_t longest_micros = std::uint64_t{500} << std::min(tries_++, 6U);
  co_await io::sleep(engine_.sender().clock(),
                     std::chrono::microseconds(engine_.store().random() % longest_micros));
  co_return {};
}

void Growth::write(const Shape& shape, std::uint64_t offset, std::string_view bytes) {
  if (!all_zero(bytes)) patches[shape.part_of(offset)].push_back({offset, bytes});
}

io::Task<bool> grow(Engine& engine, const Value& value, const LiveRule& rule, const Growth& growth,
                    Turns& turns) {
  if (!value.seen->descriptor) co_return co_await create(engine, value, rule, growth);
  if (growth.length == value.shape.length && growth.patches.empty()) co_return true;
  if (is_locked(value)) {
    co_await turns.wait(value);
    co_return false;
  }

  Growth whole = growth;
  const std::uint32_t tail = value.shape.part_of(value.shape.length);
  if (growth.length > value.shape.length && value.has(tail)) whole.patches.try_emplace(tail);

  // New parts enter the layout with the lock, so that a DEL fences them too.
  Value locked = value;
  parts::Descriptor next = *value.seen->descriptor;
  parts::PartSet added;
  for (const auto& [part, patches] : whole.patches) {
    if (value.has(part)) continue;
    added.add(part);
    locked.shape.blank.add(part);
    next.layout.parts.add(part);
  }
  const parts::ReplicaBarrier barrier{engine.sender()};
  if (added.size() > 0) co_await cover(engine, value, added);
  locked.shape.stamp = next_stamp(value);
  locked.shape.locked_until = value.seen->now + turns.lock_time;
  next.layout.shape = locked.shape.text();
  locked.seen = co_await engine.store().swap(value.seen, std::move(next));
  if (!locked.seen) {
    co_await turns.wait(value);
    co_return false;
  }

  auto written = co_await io::attempt(write_parts(engine, locked, locked.layout(), whole, nullptr));
  if (!written) {
    co_await io::attempt(unlock(engine, locked));
    co_await io::fail(written.failure);
  }
  bool done = *written;
  if (done && !whole.patches.empty()) {
    // A failover must not keep the new length and drop the bytes, which would read as zeros, or a new part,
    // which would take the whole key with it.
    std::vector<cluster::Slot> slots;
    slots.reserve(whole.patches.size());
    for (const auto& [part, patches] : whole.patches) slots.push_back(locked.layout().slot(part));
    const bool replicated = co_await barrier.pass_slots(std::move(slots));
    if (!replicated) {
      co_await unlock(engine, locked);
      co_await move_out(engine, value.seen->key, rule);
      co_await io::start_over();
    }
  }
  if (done) done = co_await commit(engine, locked, whole);
  if (done && added.size() > 0 && value.seen->expires)
    co_await splitting::offer_for_eviction(engine, value.seen->key, added);
  if (done) co_return true;
  turns.lock_time *= 2;
  co_await turns.wait(locked);
  co_return false;
}

Command patch_part(const parts::Layout& target, const Shape& shape, Growth::Patch patch, bool exists) {
  const std::uint32_t part = shape.part_of(patch.offset);
  // The range to clear is empty.
  Command command = Command::eval(grow_script, target.slot(part), 1, target.name(part), shape.stamp,
                                  marker_size + shape.span, exists ? 1 : 0, 1, 0);
  return std::move(command.add(shape.place_of(patch.offset), patch.bytes).via(cluster::Line::bulk));
}

parts::Descriptor closed_to_growth(parts::Descriptor descriptor) {
  descriptor.target->shape = "sealed";
  return descriptor;
}

io::Task<bool> change_bits(Engine& engine, const Value& value, std::vector<BitChange> changes, Turns& turns) {
  parts::Seen after;
  if (value.is_stable() && !is_locked(value)) {
    Shape shape = value.shape;
    shape.stamp = next_stamp(value);
    shape.locked_until = {};
    shape.changes = std::move(changes);
    after = co_await engine.store().swap(value.seen, with_shape(*value.seen, shape));
  }
  if (!after) {
    co_await turns.wait(value);
    co_return false;
  }
  co_await io::sequel(value_of(engine, after));
  co_return true;
}

}  // namespace keyfan::chunked
