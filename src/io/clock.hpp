#pragma once

#include <chrono>
#include <coroutine>
#include <functional>

namespace keyfan::io {

using Duration = std::chrono::steady_clock::duration;
using Instant = std::chrono::steady_clock::time_point;

/// One thread's time and timers. A test supplies its own.
class Clock {
 public:
  virtual ~Clock() = default;

  [[nodiscard]] virtual Instant now() const = 0;
  /// Calls `action` on this thread once `delay` has passed, and never from inside this call.
  virtual void after(Duration delay, std::function<void()> action) = 0;
};

class [[nodiscard]] Sleep : public std::suspend_always {
 public:
  Sleep(Clock& clock, Duration delay) : clock_(clock), delay_(delay) {}
  void await_suspend(std::coroutine_handle<> self) { clock_.after(delay_, self); }

 private:
  Clock& clock_;
  Duration delay_;
};

inline Sleep sleep(Clock& clock, Duration delay) { return {clock, delay}; }

}  // namespace keyfan::io
