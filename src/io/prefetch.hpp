#pragma once

#include <cstddef>

namespace keyfan::io {

/// Starts to fetch the memory into the processor's cache, for writing. Any address will do. GCC drops
/// a call to a function that does nothing else, so this and any wrapper must be inlined.
template <std::size_t size>
[[gnu::always_inline]] inline void prefetch(const void* start) {
  constexpr std::size_t cache_line = 64;
  for (std::size_t at = 0; at < size; at += cache_line)
    __builtin_prefetch(static_cast<const char*>(start) + at, 1);
}

}  // namespace keyfan::io
