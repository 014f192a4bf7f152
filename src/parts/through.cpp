#include "parts/through.hpp"

#include "parts/fences.hpp"
#include "parts/mover.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

const cluster::Script through_script{
    "",
#include "parts/through.lua.inc"
};

}  // namespace

Command on_part(const Sighting& seen, std::uint32_t part, std::string_view name, resp::Words arguments,
                resp::Words touched) {
  const Layout& layout = seen.descriptor->layout;
  if (seen.descriptor->state == State::stable)
    return Command{layout.slot(part), name, layout.name(part), arguments};
  return Command::eval(through_script, layout.slot(part), 4, gate_keys(layout, part), touched.size(), touched,
                       name, arguments);
}

io::Task<Seen> reopen(Store& store, Seen seen, Patience& patience) {
  store.leases().end(seen->key);
  co_await patience.wait();
  Seen now = co_await store.open(seen->key);
  // A key that was stable all along has no closed gate, unless a failover lost a step of a move.
  if (now->descriptor && now->descriptor->state == State::stable && now->stored == seen->stored &&
      patience.is_wearing()) {
    co_await abort_move(store, now);
    now = co_await store.open(seen->key);
  }
  co_return now;
}

}  // namespace keyfan::parts
