#pragma once

#include <coroutine>
#include <deque>
#include <string>
#include <unordered_map>

#include "io/clock.hpp"
#include "io/fan_out.hpp"

namespace keyfan::parts {

/// Lets one thread's tasks work on a key one at a time, in the order of their arrival.
class Turns {
 public:
  struct Wait : std::suspend_always {
    bool await_suspend(std::coroutine_handle<> task) const {
      const auto [queue, is_free] = turns.waiting_.try_emplace(key);
      if (!is_free) queue->second.emplace_back(task);
      return !is_free;
    }

    Turns& turns;
    const std::string& key;
  };

  /// Whoever has awaited this must call `pass` once.
  [[nodiscard]] Wait wait(const std::string& key) { return {{}, *this, key}; }

  void pass(const std::string& key, io::Clock& clock) {
    const auto queue = waiting_.find(key);
    if (queue->second.empty()) {
      waiting_.erase(queue);
      return;
    }
    clock.after({}, queue->second.front());
    queue->second.pop_front();
  }

 private:
  /// Has a key for as long as some task has its turn.
  std::unordered_map<std::string, std::deque<io::Sleeper>> waiting_;
};

}  // namespace keyfan::parts
