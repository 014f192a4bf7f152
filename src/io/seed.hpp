#pragma once

#include <cstdint>
#include <random>

namespace keyfan::io {

/// From the system's source of randomness, so that no two threads or processes share one.
inline std::uint64_t random_seed() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>{}(source);
}

}  // namespace keyfan::io
