#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

#include "cluster/slot.hpp"

namespace keyfan::cache {

/// Counts changes to keys, for all threads, in fixed memory. Whoever keeps something that it read from a key
/// takes the key's count before the read, and trusts it while the count is the same. Keys share counters, so
/// a count may also grow for another key's sake.
class Changes {
 public:
  /// A key's counters.
  struct Place {
    std::uint16_t stripe = 0;
    cluster::Slot slot{};
  };

  static std::uint16_t stripe_of(std::string_view key) {
    return static_cast<std::uint16_t>(std::hash<std::string_view>{}(key));
  }
  static Place place_of(std::string_view key) { return {stripe_of(key), cluster::slot_of(key)}; }

  /// Each note that covers the key adds one. It wraps around.
  [[nodiscard]] std::uint32_t count(Place place) const {
    return stripes_[place.stripe].load() + slots_[cluster::number_of(place.slot)].load() + all_.load();
  }

  void note(std::string_view key) { ++stripes_[stripe_of(key)]; }
  void note(cluster::Slot slot) { ++slots_[cluster::number_of(slot)]; }
  void note_all() { ++all_; }

 private:
  std::array<std::atomic<std::uint32_t>, std::size_t{1} << 16> stripes_{};
  std::array<std::atomic<std::uint32_t>, cluster::slot_count> slots_{};
  std::atomic<std::uint32_t> all_ = 0;
};

}  // namespace keyfan::cache
