#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/elements.hpp"

namespace keyfan::bucketed {

/// Elements of one bucket, few and small enough for one command.
struct Batch {
  [[nodiscard]] std::vector<std::string_view> words(const Elements& elements) const;
  [[nodiscard]] std::vector<std::string_view> names(const Elements& elements) const;

  std::uint32_t bucket = 0;
  std::vector<std::size_t> places;
  std::size_t bytes = 0;
  std::string count;  ///< Of `places`, if the elements are counted.
};

/// Batches of different buckets, which may run in any order.
using Wave = std::vector<Batch>;

/// Sorts the elements at `places` into `buckets` buckets. If the waves run one after another, each bucket
/// gets its elements in the order of `places`.
std::vector<Wave> waves_of(const Elements& elements, const std::vector<std::size_t>& places,
                           std::uint32_t buckets);

}  // namespace keyfan::bucketed
