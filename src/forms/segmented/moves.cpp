#include "forms/segmented/moves.hpp"

#include <algorithm>

#include "engine/pace.hpp"
#include "forms/segmented/commands.hpp"
#include "forms/segmented/list.hpp"
#include "forms/segmented/recut.hpp"
#include "parts/activity.hpp"
#include "parts/mover.hpp"

namespace keyfan::segmented {
namespace {

/// A full node refuses it, and so is not filled further with the segments that it would name.
const cluster::Script gather_script{
    "",
#include "forms/segmented/gather.lua.inc"
};

/// Elements that one step takes from end to end, unless pushes come faster than that.
constexpr std::int64_t first_stride = 500;
constexpr std::int64_t longest_stride = 32'000;
constexpr int most_tries = 16;

/// Brings all segments back into the head, joins the ends, and gives the result the key's name.
io::Task<> gather(Engine& engine, parts::Seen seen, const LiveRule& rule) {
  parts::MoveReport report{seen->key, seen->descriptor->layout};
  report.enter("gathering");
  const List list{engine, seen};
  const std::string expiry = parts::Expiry::set(seen->expires).text();
  for (std::int64_t stride = first_stride, before = unlimited;;) {
    const resp::Value state = co_await list.run(gather_script, stride, expiry);
    if (!state[0].items.empty()) {
      // If it makes no headway, a pop has taken that segment, which is as good.
      co_await list.refill(left, segments_in(state[0]));
    } else {
      const std::int64_t rest = state[1].integer;
      if (rest == 0) break;
      if (rest > std::exchange(before, rest) - stride / 2) stride = std::min(2 * stride, longest_stride);
    }
    // Under an active rule, proxies would spread the list again during a pause.
    if (!rule.active) co_await keep_pace(engine);
  }
  engine.store().leases().forget(seen->key);
  report.done();
  co_return {};
}

/// Notes in the descriptor that the segments have the rule's size.
io::Task<bool> note_shape(parts::Store& store, parts::Seen cut, std::string shape) {
  for (int tries = 0; tries < most_tries; ++tries) {
    const parts::Seen seen = co_await parts::open_at_rest(store, cut->key);
    if (!is_split(*seen) || seen->descriptor->layout.id != cut->descriptor->layout.id) break;
    parts::Descriptor next = *seen->descriptor;
    next.layout.shape = shape;
    const parts::Seen noted = co_await store.swap(seen, std::move(next));
    if (noted) co_return true;
  }
  co_return false;
}

}  // namespace

io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule) {
  for (int tries = 0; tries < most_tries; ++tries) {
    const parts::Seen seen = co_await parts::open_at_rest(engine.store(), key);
    if (!is_split(*seen)) co_return false;
    const auto gathered = co_await io::attempt(gather(engine, seen, rule));
    if (gathered) co_return true;
    if (!gathered.failure.is_outdated()) co_await io::fail(gathered.failure);
  }
  co_await io::start_over();
  co_return false;
}

bool misfits(const parts::Descriptor& descriptor, const LiveRule& rule) {
  return descriptor.layout.rule != rule.number || descriptor.layout.shape != shape_for(rule);
}

io::Task<bool> reshape(Engine& engine, parts::Seen seen, const LiveRule& rule) {
  if (!is_split(*seen)) co_return false;
  // Every segment's name holds the rule's number, which only the descriptor states for all of them at once.
  if (seen->descriptor->layout.rule != rule.number) {
    const bool moved = co_await move_out(engine, seen->key, rule);
    if (moved) co_await judge(engine, seen->key, rule);
    co_return moved;
  }
  parts::MoveReport report{seen->key, seen->descriptor->layout};
  report.enter("recutting");
  const auto cut = co_await io::attempt(recut(engine, seen, rule.layout.segment));
  if (cut) report.done();
  if (cut) co_return co_await note_shape(engine.store(), seen, shape_for(rule));
  if (!cut.failure.is_outdated()) co_await io::fail(cut.failure);
  co_return false;
}

}  // namespace keyfan::segmented
