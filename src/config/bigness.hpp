#pragma once

#include <algorithm>

#include "config/settings.hpp"

namespace keyfan::config {

/// The one definition of "big": a key is big if its fullness is over 1. Whatever splits keys, or says that it
/// would, asks here.
struct Bigness {
  /// For a key with no rule, take `Rule{}`.
  explicit Bigness(const Rule& rule)
      : most_elements(static_cast<double>(rule.split_at)),
        most_bytes(static_cast<double>(rule.split_size)),
        longest_string(rule.layout.part_size != 0 && rule.strategy != Strategy::automatic
                           ? static_cast<double>(rule.layout.part_size)
                           : most_bytes) {}

  /// `bytes` is its memory.
  [[nodiscard]] double of_collection(double elements, double bytes) const {
    return std::max(elements / std::max(most_elements, 0.5), bytes / std::max(most_bytes, 1.0));
  }
  [[nodiscard]] double of_string(std::uint64_t length) const {
    return static_cast<double>(length) / longest_string;
  }
  /// `length` is a string's bytes, or a collection's elements.
  [[nodiscard]] double of(bool is_string, std::uint64_t length, std::uint64_t memory) const {
    return is_string ? of_string(length)
                     : of_collection(static_cast<double>(length), static_cast<double>(memory));
  }

  double most_elements;
  double most_bytes;
  double longest_string;
};

}  // namespace keyfan::config
