#include "integration/simulation/workloads.hpp"

#include "forms/splitting/split_form.hpp"

namespace keyfan::test::simulation {
namespace {

/// The proxies' rule stays active, so that the key is soon split again and every move meets a judge.
io::Task<> migrate(World& world, Actor& mover) {
  const SplitForm& form = split_form(form_of(world.rule()).kind);
  co_await mover.judge();
  const std::uint64_t choice = world.below(6);
  if (choice < 2) co_await form.move_out(mover.engine, the_key, world.rule());
  if (choice < 3) co_return {};

  LiveRule changed = world.rule();
  if (choice == 3) ++changed.number;
  changed.layout.buckets = 1 + world.below(4);
  changed.layout.segment = 1 + world.below(5);
  if (changed.layout.part_size != 0) changed.layout.part_size = 64 + 8 * world.below(30);
  const parts::Seen seen = co_await mover.engine.store().open(the_key);
  if (seen->descriptor && seen->descriptor->layout.kind == form.kind &&
      form.misfits(*seen->descriptor, changed)) {
    co_await form.reshape(mover.engine, seen, changed);
  }
  co_return {};
}

}  // namespace

Workload migrating(Workload workload) {
  workload.move = migrate;
  return workload;
}

Workload leaving(Workload workload) {
  workload.leaves = true;
  return workload;
}

}  // namespace keyfan::test::simulation
