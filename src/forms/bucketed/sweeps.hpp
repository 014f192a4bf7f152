#pragma once

#include <map>
#include <string>

#include "io/clock.hpp"

namespace keyfan::bucketed {

/// This thread's transactions that lock every bucket of a key. While they come one after another, a native
/// write would only bounce off their locks.
class Sweeps {
 public:
  [[nodiscard]] bool are_flowing(std::string_view key, io::Instant now) const {
    const auto found = keys_.find(key);
    return found != keys_.end() && found->second.running > 0 && now < found->second.flowing_until;
  }
  void begin(const std::string& key, io::Instant now) {
    if (now >= next_tidying_) {
      std::erase_if(keys_, [now](const auto& entry) {
        return entry.second.running == 0 && entry.second.flowing_until < now;
      });
      next_tidying_ = now + 20 * longest_gap;
    }
    ++keys_[key].running;
  }
  void end(const std::string& key, bool has_run, io::Instant now) {
    State& state = keys_[key];
    --state.running;
    if (has_run) state.flowing_until = now + longest_gap;
  }

 private:
  /// After that they may be stuck, on a node that others do not need.
  static constexpr std::chrono::milliseconds longest_gap{50};
  struct State {
    std::size_t running = 0;
    io::Instant flowing_until = io::Instant::min();
  };

  std::map<std::string, State, std::less<>> keys_;
  io::Instant next_tidying_;
};

}  // namespace keyfan::bucketed
