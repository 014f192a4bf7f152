#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "resp/words.hpp"

namespace keyfan::strategies::bucketed {

/// The words of some elements: `stride` to each, of which the one at `name_at` is its name.
struct Elements {
  [[nodiscard]] std::size_t size() const { return words.size() / stride; }
  [[nodiscard]] resp::Words at(std::size_t place) const { return words.subspan(place * stride, stride); }
  [[nodiscard]] std::string_view name(std::size_t place) const { return at(place)[name_at]; }
  /// 0 to size() - 1.
  [[nodiscard]] std::vector<std::size_t> places() const;

  resp::Words words;
  std::size_t stride = 1;
  std::size_t name_at = 0;
  resp::Words options;   ///< They precede the elements in every batch.
  bool counted = false;  ///< Their number follows the options.
  resp::Words tail;      ///< Options that follow the elements.
};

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

}  // namespace keyfan::strategies::bucketed
