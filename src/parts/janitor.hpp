#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "parts/index.hpp"
#include "parts/janitor_scan.hpp"
#include "parts/replicas.hpp"
#include "parts/store.hpp"

namespace keyfan::parts {

/// Removes what crashes, expiry and deletions behind the proxy leave, and finishes what they left half done.
/// Any number may run at once, and each may stall or die at any step.
class Janitor {
 public:
  /// Ends a stable split key if it is empty.
  using Tidy = std::function<io::Task<>(Seen)>;

  Janitor(Store& store, Tidy tidy) : store_(store), tidy_(std::move(tidy)), strays_(store) {}

  /// Looks once at every entry of the index that is due, or will be within `early`. A failure holds up only
  /// its own entry or shard, which stays due; the pass then ends with the first one.
  io::Task<> pass(Millis early = {});
  /// One look of the slow scan; see StrayScan.
  io::Task<> scan() { return strays_.look(); }

  /// Passes and scans for ever, taking turns with other proxies. Sends nothing while `enabled` says no.
  io::Task<> run(std::function<bool()> enabled);

 private:
  enum class Verdict : std::uint8_t { stays, garbage, gone };
  /// From INFO.
  struct Memory {
    std::string evicted;
    std::string policy;
  };

  io::Task<> sweep(std::uint32_t shard, Millis early);
  /// Gives how many of the entries stay.
  io::Task<std::size_t> settle(index::Due due, ReplicaBarrier barrier);
  /// Takes from `due` the entries that a glance finds in order, puts them off, and gives how many.
  io::Task<std::size_t> pass_over_sound(index::Due& due, Millis rest);
  io::Task<> retire_unused(index::Entry entry, ReplicaBarrier barrier);
  io::Task<Verdict> check(index::Entry entry, NodeTime shard_time, Millis rest);
  io::Task<> clear_fences(index::Entry entry);

  io::Task<> keep_passing();
  io::Task<> keep_up_with_expiries();
  io::Task<> keep_scanning();
  io::Task<> watch_evictions();
  /// Whether nodes evict, or have just been told that they may, so that all keys need a thorough look soon.
  io::Task<bool> look_at_memory();
  io::Task<> logging_failure(io::Task<> work);
  Millis about(Millis period);

  Store& store_;
  Tidy tidy_;
  StrayScan strays_;
  std::function<bool()> enabled_;
  std::map<std::string, Memory> memories_;  ///< By the primary's address.
  std::string unknown_entry_;               ///< An id that this pass could not read.
  Millis rest_{};                           ///< Between two looks at one entry.
  io::Instant hurries_until_ = io::Instant::min();
  bool is_policy_new_ = false;
  bool may_evict_ = true;
  bool scanning_ = false;
  io::Instant quiet_until_ = io::Instant::min();
};

}  // namespace keyfan::parts
