#pragma once

#include "forms/bucketed/collections.hpp"
#include "integration/simulation/history.hpp"
#include "integration/simulation/world.hpp"

namespace keyfan::test::simulation {

/// Few, so that clients meet on them and a collection often becomes empty.
constexpr std::size_t element_count = 3;

/// What clients and movers do with a key under one strategy.
struct Workload {
  config::Rule rule;
  /// Any command of the key's own type, or one that overwrites the key.
  Operation (*draw)(World& world);
  Operation (*read)(std::size_t element);
  /// A mover's job.
  io::Task<> (*move)(World& world, Actor& mover);
  /// Whether the key ends with its last element.
  bool is_collection;
  /// Optional: a write that reached Redis before there was a rule.
  Operation (*first)() = nullptr;
  bool takes_ttl = true;
  /// Whether its rule drains and is removed while the clients run.
  bool leaves = false;
  /// Whether a read may show either value while a write is under way, whatever other reads have shown.
  bool reads_copies = false;
};

Workload hash_workload(std::uint32_t buckets);
Workload list_workload();
Workload set_workload();
Workload zset_workload();
/// One of a splitting strategy, with a mover that also reshapes the key, re-homes it and makes it plain.
Workload migrating(Workload workload);
Workload bitmap_workload();
Workload string_workload();
Workload bloom_workload();
Workload growing_bloom_workload();
Workload packed_workload();
Workload grouped_workload();
Workload replicated_workload();
/// One of those three, with `leaves`.
Workload leaving(Workload workload);

/// One of the workload's commands, or one that any key takes: DEL, PEXPIREAT, PERSIST.
Operation draw(const Workload& workload, World& world);
Operation deletion();

/// Moves a split collection into so many buckets, as its growth would.
io::Task<> rebucket(Actor& mover, std::uint32_t buckets, const bucketed::Collection& type = bucketed::hashes);

}  // namespace keyfan::test::simulation
