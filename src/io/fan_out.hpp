#pragma once

#include <coroutine>
#include <cstdint>
#include <utility>

namespace keyfan::io {

class Ration;

/// Counts the Redis commands that a task and all those below it send, without their having to pass it on.
///
/// Each thread has a current counter. A task keeps its own across a wait if it is woken by a timer of the
/// Loop or as a Sleeper. A FanOutCounter only names its count, so a task may outlive it: a closed counter
/// ignores charges.
class FanOutCounter {
 public:
  /// Makes a counter the current one for a scope. A coroutine must not wait within that scope.
  class Use;

  static FanOutCounter open();
  static FanOutCounter current() { return in_use; }

  void charge(std::uint32_t commands) const;
  /// Has the task's large transfers draw on this, until the counter is closed.
  void limit_by(Ration& ration) const;
  /// Null if there is none.
  [[nodiscard]] Ration* ration() const;
  /// So far. It must be open.
  [[nodiscard]] std::uint32_t count() const;
  /// Gives the count. Call it once, on a counter from `open`.
  [[nodiscard]] std::uint32_t close() const;

 private:
  static thread_local constinit FanOutCounter in_use;

  std::uint64_t serial_ = 0;  ///< 0 is no counter.
  std::uint32_t place_ = 0;
};

class FanOutCounter::Use {
 public:
  explicit Use(FanOutCounter counter) : outer_(std::exchange(in_use, counter)) {}
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;
  ~Use() { in_use = outer_; }

 private:
  FanOutCounter outer_;
};

/// A suspended coroutine with its counter. Make it in `await_suspend`.
class Sleeper {
 public:
  Sleeper() = default;
  explicit Sleeper(std::coroutine_handle<> handle) : handle_(handle), counter_(FanOutCounter::current()) {}

  explicit operator bool() const { return static_cast<bool>(handle_); }
  /// Resumes the coroutine, which may destroy this.
  void operator()() const {
    const FanOutCounter::Use use{counter_};
    std::coroutine_handle<>{handle_}.resume();
  }

 private:
  std::coroutine_handle<> handle_;
  FanOutCounter counter_;
};

}  // namespace keyfan::io
