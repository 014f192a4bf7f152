#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "io/clock.hpp"

namespace keyfan::cli {

/// Spaces out work. Idle time earns no credit, so no burst follows a stall.
class RateLimit {
 public:
  /// A rate of 0 is no limit.
  RateLimit(io::Clock& clock, std::size_t per_second) : clock_(clock), per_second_(per_second) {}

  /// Await this before `amount` of work. It ends once the work before has had its time.
  io::Sleep take(std::size_t amount) {
    const io::Instant now = clock_.now();
    const io::Instant start = std::max(next_, now);
    if (per_second_ != 0) next_ = start + io::Duration{std::chrono::seconds{1}} * amount / per_second_;
    return io::sleep(clock_, start - now);
  }

 private:
  io::Clock& clock_;
  std::size_t per_second_;
  io::Instant next_;
};

}  // namespace keyfan::cli
