#include "forms/stores/hold.hpp"

#include "parts/failures.hpp"
#include "parts/move_number.hpp"
#include "parts/mover.hpp"

namespace keyfan::stores {
namespace {

using parts::Descriptor;
using parts::Seen;
using parts::State;

/// Whether no more has changed than the expiry, or a filter's layers and its note of used shards.
bool is_alike(const Descriptor& before, const parts::Sighting& seen) {
  const auto& now = seen.descriptor;
  return now && !seen.expired() && now->state == before.state && now->move == before.move &&
         now->layout.id == before.layout.id &&
         (now->layout == before.layout || before.layout.kind == parts::Kind::bloom);
}

/// Takes over the mover's hold, which the mover then leaves alone.
io::Task<bool> take_over(Hold& source, Seen held) {
  co_await source.hold(std::move(held));
  co_return true;
}

}  // namespace

io::Task<> Hold::hold_parts(parts::Cargo* cargo) {
  const parts::Layout before = layout();
  const auto end = [this](Seen held) { return take_over(*this, std::move(held)); };
  const bool held = co_await parts::end_while_held(store_, seen_, end, cargo);
  if (!held) co_await io::start_over();
  held_ = before;
  co_return {};
}

io::Task<> Hold::confirm() const {
  const bool has_lasted = co_await parts::are_held(store_.sender(), held_, move_);
  if (!has_lasted) co_await io::start_over();
  co_return {};
}

io::Task<> Hold::hold(Seen seen) {
  Descriptor first = *seen->descriptor;
  first.layout = layout();
  for (parts::Patience patience{store_.sender()}; is_alike(first, *seen);) {
    Descriptor next = *seen->descriptor;
    if (next.state == State::stable) next.move = parts::next_move(*seen);
    next.state = State::held;
    next.deadline = store_.node_now(*seen) + parts::owner_time;
    move_ = next.move;
    Seen held = co_await store_.swap(seen, std::move(next));
    if (held && held->descriptor) {
      seen_ = std::move(held);
      co_return {};
    }
    // Whoever came first may have chosen the same number.
    move_ = 0;
    co_await patience.wait();
    seen = co_await store_.look(seen->key);
  }
  co_await io::start_over();
  co_return {};
}

io::Task<> Hold::renew(std::string ticket, parts::NodeTime before) {
  Descriptor next = *seen_->descriptor;
  next.deadline = store_.node_now(*seen_) + parts::owner_time;
  next.ticket = std::move(ticket);
  Seen renewed = co_await store_.swap(seen_, std::move(next), parts::Expiry::keep(), before);
  if (!renewed || !renewed->descriptor || renewed->expired()) co_await io::start_over();
  seen_ = std::move(renewed);
  co_return {};
}

io::Task<> Hold::keep_alive() {
  if (store_.now() - seen_->asked < parts::owner_time / 3) co_return {};
  if (is_held()) co_return co_await renew("", seen_->descriptor->deadline);
  Seen now = co_await store_.open(seen_->key);
  if (!now->descriptor || now->descriptor->layout.id != layout().id) co_await io::start_over();
  seen_ = std::move(now);
  co_return {};
}

io::Task<> Hold::bind(std::string ticket, parts::NodeTime before) {
  co_await confirm();
  co_return co_await renew(std::move(ticket), before);
}

io::Task<> Hold::release() {
  if (!is_held()) co_return {};
  for (parts::Patience patience{store_.sender()};;) {
    const Seen now = co_await store_.look(seen_->key);
    const auto& descriptor = now->descriptor;
    if (!descriptor || descriptor->state != State::held || descriptor->layout.id != layout().id ||
        descriptor->move != move_) {
      co_return {};
    }
    co_await patience.wait();
    const auto ended = co_await io::attempt(parts::abort_move(store_, now));
    if (ended) continue;
    // The next command need not wait out the hold before it tries.
    Descriptor given_up = *descriptor;
    given_up.deadline = now->now;
    co_await store_.swap(now, std::move(given_up));
    co_await io::fail(ended.failure);
  }
}

}  // namespace keyfan::stores
