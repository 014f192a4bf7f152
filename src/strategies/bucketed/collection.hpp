#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "parts/sighting.hpp"

/// Collections whose elements go to buckets by hash. Each bucket is a part of the collection's own type.
namespace keyfan::strategies::bucketed {

/// All that the bucket mechanism knows about one Redis type.
struct Collection {
  parts::Kind kind;
  /// Words to an element in the replies of `scan` and the arguments of `add`: its name, then any value.
  std::size_t width;
  std::string_view length;
  std::string_view scan;
  std::string_view add;
  std::string_view remove;
  std::string_view look_up;  ///< Gives a value or null for each name.
  std::string_view pick;
  std::string_view with_values;  ///< The option of `pick`.
};

constexpr std::uint32_t most_buckets = 65'536;

/// Whether the key is split, and of this type.
inline bool is_split(const Collection& type, const parts::Sighting& seen) {
  return seen.descriptor && seen.descriptor->layout.kind == type.kind;
}
inline std::uint32_t bucket_count(const parts::Sighting& split) {
  return split.descriptor->layout.parts.size();
}
inline bool is_moving(const parts::Sighting& split) {
  return split.descriptor->state != parts::State::stable;
}

}  // namespace keyfan::strategies::bucketed
