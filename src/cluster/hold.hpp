#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "cluster/sender.hpp"

namespace keyfan::cluster {

/// The requests of one slot that cannot simply be sent to its owner, in the order of their submission.
class Hold {
 public:
  /// Takes back a request that was redirected. It stays out of `queue` until the round ends.
  void bounce(Request& request);
  /// `later` ran, or may have: marks the bounced requests that it has overtaken.
  void note_effect(const Request& later);
  /// Once nothing is in flight: puts the bounced requests at the front of `queue`, and returns the
  /// overtaken ones instead.
  std::vector<Request*> end_round();

  std::deque<Request*> queue;
  /// When a request of the slot was last answered. A queue that moves does not time out.
  io::Instant advanced;
  /// Backing off from nodes that send a request to and fro.
  bool resting = false;

 private:
  using Subject = std::pair<std::uintptr_t, std::string_view>;  ///< An origin and a key.

  std::vector<Request*> bounced_;
  std::multimap<Subject, Request*> exposed_;  ///< The bounced requests that could still be overtaken.
};

}  // namespace keyfan::cluster
