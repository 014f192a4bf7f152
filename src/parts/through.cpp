#include "parts/through.hpp"

#include "parts/fences.hpp"
#include "parts/locks/lock.hpp"
#include "parts/mover.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

const cluster::Script through_script{
    "",
#include "parts/through.lua.inc"
};

/// A write of this many elements gives way to a move whose log is longer than `long_log`.
constexpr std::int64_t bulky_elements = 100;
constexpr std::int64_t long_log = 2000;
/// For each element at most: several times what its replay takes, so the mover gains on several writers.
constexpr std::chrono::microseconds way_given{40};
constexpr io::Duration log_watch_period = Millis{10};

}  // namespace

Command on_part(const Sighting& seen, std::uint32_t part, std::string_view name, resp::Words arguments,
                resp::Words touched) {
  const Layout& layout = seen.descriptor->layout;
  if (seen.descriptor->state == State::stable) {
    thread_local std::string stored;
    layout.name(part, stored);
    return Command{layout.slot(part), name, stored, arguments};
  }
  return Command::eval(through_script, layout.slot(part), 4, gate_keys(layout, part), touched.size(), touched,
                       name, arguments);
}

io::Task<Seen> reopen(Store& store, Seen seen, Patience& patience) {
  store.leases().end(seen->key);
  co_await patience.wait();
  Seen now = co_await store.open(seen->key);
  if (!now->descriptor) co_return now;
  const bool is_unchanged = now->descriptor->state == State::stable && now->stored == seen->stored;
  if (is_unchanged) store.note_contention(seen->key);
  if (!patience.is_wearing()) co_return now;
  const bool was_locked = co_await settle_locks(store.sender(), now->descriptor->layout);
  // A key that was stable all along has no closed gate, unless a failover lost a step of a move.
  if (is_unchanged && !was_locked) {
    co_await abort_move(store, now);
    now = co_await store.open(seen->key);
  }
  co_return now;
}

io::Task<> wait_for_mover(Store& store, Seen seen, std::uint32_t part, std::int64_t elements) {
  if (elements < bulky_elements || !seen->descriptor || seen->descriptor->state == State::stable)
    co_return {};
  const Layout& layout = seen->descriptor->layout;
  const std::string log = gate_keys(layout, part)[3];
  const io::Instant end = store.now() + way_given * elements;
  while (store.now() < end) {
    Command count = Command::on_key("SCARD", log);
    const resp::Value length = co_await cluster::try_call(store.sender(), std::move(count));
    if (length.is_error() || length.integer * layout.parts.size() <= long_log || store.now() >= end) break;
    const io::Duration pause = std::min<io::Duration>(end - store.now(), log_watch_period);
    co_await io::sleep(store.sender().clock(), pause);
  }
  co_return {};
}

}  // namespace keyfan::parts
