#pragma once

#include <cstddef>
#include <cstdint>

namespace keyfan::hot {

/// Picks items from a stream at random, each with a chance that grows with its amount. It picks all until
/// those name 1,000 keys; from then on the work grows only with the logarithm of the stream's length.
class Lottery {
 public:
  explicit Lottery(std::uint64_t seed) : random_(seed) {}

  /// After true, call `draw_again`.
  bool picks(std::size_t amount) { return (skip_ -= static_cast<std::int64_t>(amount)) <= 0; }
  /// How many items like it a picked one stands for: the inverse of its chance.
  [[nodiscard]] double weight(std::size_t amount) const;
  void draw_again(std::size_t amount, std::size_t keys);
  /// Begins a new stream.
  void restart() { *this = Lottery{random_}; }

 private:
  std::uint64_t random_;
  /// The amount up to the next pick. It is drawn from a distribution without memory, so an item's chance does
  /// not depend on those before it, and no rhythm in the traffic can hide a key.
  std::int64_t skip_ = 0;
  double mean_skip_ = 0;
  double seen_ = 0;
  double picks_ = 0;
  double keys_ = 0;
};

}  // namespace keyfan::hot
