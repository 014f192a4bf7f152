#pragma once

#include <algorithm>
#include <cstdint>

#include "parts/sighting.hpp"

namespace keyfan::parts {

/// A layout's move numbers lie above this once any of its parts may have a TTL.
constexpr std::uint64_t evictable_moves = 1'000'000'000'000'000;

inline bool may_have_ttls(const Descriptor& descriptor) { return descriptor.move >= evictable_moves; }

/// Later than any earlier move's, even one whose mark a failover lost.
inline std::uint64_t next_move(const Sighting& seen, bool gives_ttls = false) {
  const std::uint64_t base = gives_ttls || may_have_ttls(*seen.descriptor) ? evictable_moves : 0;
  return std::max<std::uint64_t>(seen.descriptor->move + 1, base + millis_of(seen.now));
}

}  // namespace keyfan::parts
