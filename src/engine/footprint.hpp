#pragma once

#include <cstdint>
#include <string_view>

#include "cluster/slot.hpp"

namespace keyfan {

/// What a command in flight holds against its client's later ones, so that none can overtake it.
///
/// Commands of one *way* reach Redis in order and are turned back alike, so they may be in flight together.
/// Others must not touch the same key.
struct Footprint {
  /// Ways beside those of shortcuts.
  static constexpr std::uint64_t forwarded = 0;
  /// Redis may turn back a command of several keys, and run a later one on one of those keys.
  static constexpr std::uint64_t several_reads = 1;
  /// Messages, which keep their order on one slot.
  static constexpr std::uint64_t to_hub = 2;
  static constexpr std::uint64_t to_shard = 3;
  /// They wait for writes, but not for each other.
  static constexpr std::uint64_t cached_reads = 4;
  /// A later write must not reach the replica first.
  static constexpr std::uint64_t on_replica = 5;
  static constexpr std::uint64_t alone = ~std::uint64_t{0};

  /// One way for each request that the autopilot has taken up.
  static constexpr std::uint64_t absorbed(std::uint64_t serial) { return std::uint64_t{1} << 62 | serial; }

  /// `other` is the later one.
  [[nodiscard]] bool conflicts(const Footprint& other) const {
    if ((way == other.way || way == other.follows) && way != alone && !may_pass_at_lock(other)) return false;
    return everything || other.everything ||
           (slot == other.slot &&
            (key.empty() || other.key.empty() || key == other.key || holds_slot || other.holds_slot));
  }

  /// A lock can turn back one and end before the other arrives, unless they travel together. A read can
  /// then be repeated.
  [[nodiscard]] bool may_pass_at_lock(const Footprint& other) const {
    return batch != other.batch && !(only_reads && other.only_reads) && !commutes_with(other);
  }
  [[nodiscard]] bool commutes_with(const Footprint& other) const {
    return element != 0 && other.element != 0 && element != other.element;
  }

  std::uint64_t way = forwarded;
  std::uint64_t follows = alone;  ///< See Shortcut.
  cluster::Slot slot{};
  bool everything = false;
  bool only_reads = false;
  /// It is sent late, and would otherwise change places with commands on other keys of its slot.
  bool holds_slot = false;
  std::uint32_t element = 0;  ///< See Shortcut.
  /// For a key that may be locked: the same for all that leave in one write.
  std::uint32_t batch = 0;
  std::string_view key;  ///< Empty: every key of the slot.
};

}  // namespace keyfan
