#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "io/clock.hpp"

namespace keyfan::io {

/// Spaces out work. Idle time earns no credit, so no burst follows a stall.
class RateLimit {
 public:
  /// A rate of 0 is no limit.
  RateLimit(Clock& clock, std::size_t per_second) : clock_(clock), per_second_(per_second) {}

  /// Await this before `amount` of work. It ends once the work before has had its time.
  Sleep take(std::size_t amount) {
    const Instant now = clock_.now();
    const Instant start = std::max(next_, now);
    if (per_second_ != 0) next_ = start + Duration{std::chrono::seconds{1}} * amount / per_second_;
    return sleep(clock_, start - now);
  }

 private:
  Clock& clock_;
  std::size_t per_second_;
  Instant next_;
};

}  // namespace keyfan::io
