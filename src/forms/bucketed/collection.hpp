#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "parts/sighting.hpp"
#include "resp/framer.hpp"

/// Collections whose elements go to buckets by hash. Each bucket is a part of the collection's own type.
namespace keyfan::bucketed {

/// All that the bucket mechanism knows about one Redis type.
struct Collection {
  parts::Kind kind;
  /// Words to an element in the replies of `scan`: its name, then any value.
  std::size_t width;
  /// Where the name comes among the same words as arguments of `add`.
  std::size_t name_at = 0;
  std::string_view length;
  std::string_view scan;
  std::string_view add;
  std::string_view remove;
  std::string_view look_up;  ///< Gives a value or null for each name; without values, 1 or 0.
  std::string_view pick;
  std::string_view with_values;  ///< The option of `pick`.
  /// `auto` adds buckets once their average is this many times what is big.
  double slack = 1;
};

constexpr std::uint32_t most_buckets = 65'536;

/// Appends an element's words as `add` takes them. A type without values ignores `value`.
inline void append_element(const Collection& type, std::string_view name, std::string_view value,
                           std::vector<std::string_view>& words) {
  for (std::size_t at = 0; at < type.width; ++at) words.push_back(at == type.name_at ? name : value);
}

/// For one frame in a reply to `look_up`.
inline bool says_absent(std::string_view frame) { return resp::is_null(frame) || frame == ":0\r\n"; }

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

}  // namespace keyfan::bucketed
