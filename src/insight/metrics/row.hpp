#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <string_view>

#include "insight/metrics/snapshot.hpp"
#include "io/clock.hpp"
#include "io/figure.hpp"

namespace keyfan::metrics {

/// One thread's counts of one command under one rule. Most requests touch only its first 64 bytes.
struct alignas(64) Row {
  void time(io::Duration took) {
    std::size_t bucket = 0;
#pragma GCC unroll 16
    for (const std::int64_t bound : latency_bounds_us) {
      if (took <= std::chrono::microseconds{bound}) break;
      ++bucket;
    }
    latency[bucket].add(1);
    nanoseconds.add(std::chrono::nanoseconds{took}.count());
  }

  io::Figure fan_out;
  io::Figure nanoseconds;
  std::array<io::Figure, latency_bounds_us.size() + 1> latency;
  io::Figure untimed;  ///< The requests that `latency` leaves out.
  io::Figure errors;
  io::Figure cache_hits;
  io::Figure cache_misses;
  std::string_view rule;
};

}  // namespace keyfan::metrics
