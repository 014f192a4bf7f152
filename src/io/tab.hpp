#pragma once

#include <coroutine>
#include <cstdint>
#include <utility>

namespace keyfan::io {

/// Counts the Redis commands that a task and all those below it send, without their having to pass it on.
///
/// Each thread has a current tab. A task keeps its own across a wait if it is woken by a timer of the Loop or
/// as a Sleeper. A Tab only names its count, so a task may outlive it: a closed tab ignores charges.
class Tab {
 public:
  /// Makes a tab the current one for a scope. A coroutine must not wait within that scope.
  class Use;

  static Tab open();
  static Tab current() { return in_use; }

  void charge(std::uint32_t commands) const;
  /// Gives the count. Call it once, on a tab from `open`.
  [[nodiscard]] std::uint32_t close() const;

 private:
  static thread_local constinit Tab in_use;

  std::uint64_t serial_ = 0;  ///< 0 is no tab.
  std::uint32_t place_ = 0;
};

class Tab::Use {
 public:
  explicit Use(Tab tab) : outer_(std::exchange(in_use, tab)) {}
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;
  ~Use() { in_use = outer_; }

 private:
  Tab outer_;
};

/// A suspended coroutine with its tab. Make it in `await_suspend`.
class Sleeper {
 public:
  Sleeper() = default;
  explicit Sleeper(std::coroutine_handle<> handle) : handle_(handle), tab_(Tab::current()) {}

  explicit operator bool() const { return static_cast<bool>(handle_); }
  /// Resumes the coroutine, which may destroy this.
  void operator()() const {
    const Tab::Use use{tab_};
    std::coroutine_handle<>{handle_}.resume();
  }

 private:
  std::coroutine_handle<> handle_;
  Tab tab_;
};

}  // namespace keyfan::io
