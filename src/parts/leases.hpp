#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "parts/sighting.hpp"

namespace keyfan::parts {

/// Lets one thread end the leases of all threads of its process, by slot.
class Recalls {
 public:
  [[nodiscard]] std::uint32_t count(cluster::Slot slot) const { return counts_[place(slot)].load(); }
  void recall(cluster::Slot slot) { ++counts_[place(slot)]; }
  void recall_all() {
    for (auto& count : counts_) ++count;
  }

  /// Redis may soon evict a descriptor, even one that had no TTL a moment ago. That leaves no fence, so no
  /// lease holds.
  std::atomic<bool> is_eviction_near = false;

 private:
  static constexpr std::size_t size = 256;
  static std::size_t place(cluster::Slot slot) { return cluster::number_of(slot) % size; }

  std::array<std::atomic<std::uint32_t>, size> counts_{};
};

struct Lease {
  std::shared_ptr<const Sighting> sighting;  ///< Of a stable or moving descriptor.
  io::Instant until;
  cluster::Slot slot{};
  std::uint32_t recalls = 0;
  /// Changes when commands must take another way to the parts, but not when the lease is renewed.
  std::uint32_t serial = 0;
};

/// One thread's descriptors. An ended lease stays for a while, as a hint that the key is split.
class Leases {
 public:
  explicit Leases(const Recalls& recalls) : recalls_(recalls) {}

  /// Valid until the next change to the leases.
  [[nodiscard]] const Lease* find(std::string_view key) const;
  [[nodiscard]] bool holds(const Lease& lease, io::Instant now) const {
    return now < lease.until && lease.recalls == recalls_.count(lease.slot) && !recalls_.is_eviction_near;
  }
  /// What the key's lease shows. Null unless it holds.
  [[nodiscard]] std::shared_ptr<const Sighting> trusted(std::string_view key, io::Instant now) const {
    const Lease* lease = find(key);
    return lease != nullptr && holds(*lease, now) ? lease->sighting : nullptr;
  }
  /// `recalls` is the slot's count from before the key was read.
  void note(std::shared_ptr<const Sighting> sighting, std::uint32_t recalls);
  /// Ends the lease but keeps the hint.
  void end(std::string_view key);
  void forget(std::string_view key);

 private:
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view key) const;
  };

  const Recalls& recalls_;
  std::unordered_map<std::string, Lease, Hash, std::equal_to<>> leases_;
  std::size_t sweep_at_ = 0;
  std::uint32_t serial_ = 0;
};

}  // namespace keyfan::parts
