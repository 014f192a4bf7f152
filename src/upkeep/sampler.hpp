#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "io/loop.hpp"
#include "io/scope.hpp"

namespace keyfan::upkeep {

/// Has sampled keys judged: soon, a few at once, never one key twice at once, and once more if it was sampled
/// meanwhile. Its memory is bounded; a sample that does not fit is dropped, and a later write brings another.
class Sampler {
 public:
  /// Gives how full the key is, as a share of the size at which it moves.
  using Judge = std::function<io::Task<double>(std::string key)>;

  Sampler(io::Loop& loop, Judge judge) : loop_(loop), judge_(std::move(judge)) {}

  /// From any thread.
  void sample(std::string_view key);
  /// While it is held, keys wait. It starts out held.
  void hold(bool held);
  [[nodiscard]] bool has_backlog() const { return !queue_.empty(); }

 private:
  struct Watch {
    enum class Step : std::uint8_t { resting, queued, running };
    Step step = Step::resting;
    bool sampled_again = false;
    unsigned failures = 0;
    double fullness = 0;
    std::uint64_t timer = 0;  ///< Only the latest ends a rest.
  };

  void collect();
  void enqueue(const std::string& key, Watch& watch);
  void start_queued();
  io::Task<> look_at(std::string key);
  void rest(const std::string& key, Watch& watch, io::Duration length);
  void report(const std::string& key, const std::string& failure);

  io::Loop& loop_;
  Judge judge_;

  std::mutex mutex_;  ///< Guards the inbox.
  std::set<std::string, std::less<>> inbox_;
  std::size_t inbox_weight_ = 0;

  std::unordered_map<std::string, Watch> watches_;
  std::size_t weight_ = 0;
  std::deque<std::string> queue_;
  std::uint64_t timers_ = 0;
  bool held_ = true;
  io::Instant quiet_until_ = io::Instant::min();
  std::size_t unreported_ = 0;
  io::Scope looks_;
};

}  // namespace keyfan::upkeep
