#pragma once

#include <cstdint>
#include <deque>
#include <unordered_set>

#include "insight/hot/sketch.hpp"
#include "io/clock.hpp"

namespace keyfan::server {

struct Shared;

/// Logs the keys that pass a threshold of `warn_at`, with the rule that would help. It looks once a second,
/// on the clock's thread.
class KeyWarnings {
 public:
  KeyWarnings(io::Clock& clock, const Shared& shared);
  KeyWarnings(const KeyWarnings&) = delete;
  KeyWarnings& operator=(const KeyWarnings&) = delete;

 private:
  /// The keys that were logged for one reason, and a limit on the rate of more.
  class Logged {
   public:
    /// Whether to log the key now. If so, it counts as logged.
    bool admit(std::uint64_t hash, io::Instant now);

   private:
    std::unordered_set<std::uint64_t> hashes_;
    std::deque<std::uint64_t> oldest_first_;
    io::Instant minute_ends_;
    int this_minute_ = 0;
  };

  void look();
  void look_at_autopilot();
  void look_at(hot::Measure measure, std::uint64_t threshold, Logged& logged);

  io::Clock& clock_;
  const Shared& shared_;
  Logged hot_;
  Logged big_;
  Logged absorbed_;
};

}  // namespace keyfan::server
