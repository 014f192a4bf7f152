#pragma once

#include <array>
#include <cstdint>

namespace keyfan::cache::autopilot {

/// Finds the requests that come again and again within one period, in fixed memory. It looks at each request
/// until it has seen many, and then at ever fewer.
class Detector {
 public:
  explicit Detector(std::uint64_t seed) : random_(seed | 1) {}

  /// Whether to look at a request with this reply. If so, call `weigh`.
  bool picks(std::size_t reply_size) { return (skip_ -= weight_of(reply_size)) <= 0; }
  /// What the picked request stands for.
  std::uint32_t weigh(std::size_t reply_size);
  /// True if that makes the request hot; its count then starts over.
  bool add(std::uint64_t hash, std::uint32_t weight);
  /// Starts a new period.
  void restart();

 private:
  /// A large reply counts as several requests.
  static std::int64_t weight_of(std::size_t reply_size) {
    return 1 + static_cast<std::int64_t>(reply_size >> 14);
  }

  /// Requests that share a place wear each other down, so the most frequent keeps it.
  struct Place {
    std::uint32_t tag = 0;
    std::uint32_t weight = 0;
    std::uint32_t sightings = 0;
  };

  std::int64_t skip_ = 0;
  std::uint64_t random_;
  std::uint32_t picks_ = 0;
  std::array<Place, 4096> places_;
};

}  // namespace keyfan::cache::autopilot
