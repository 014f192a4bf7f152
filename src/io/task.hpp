#pragma once

#include <coroutine>
#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/failure.hpp"

namespace keyfan::io {

/// The value of a task that has none.
struct Done {};

template <class T>
struct Result {
  std::optional<T> value;
  Failure failure;
  bool took_effect = false;

  explicit operator bool() const { return value.has_value(); }
  T& operator*() { return *value; }    // NOLINT(bugprone-unchecked-optional-access)
  T* operator->() { return &*value; }  // NOLINT(bugprone-unchecked-optional-access)
};

namespace detail {

class Waiter {
 public:
  virtual void finished() = 0;

 protected:
  ~Waiter() = default;
};

struct PromiseBase {
  struct Finish : std::suspend_always {
    template <class P>
    void await_suspend(std::coroutine_handle<P> self) const noexcept {
      self.promise().finish();
    }
  };

  static std::suspend_always initial_suspend() noexcept { return {}; }
  static Finish final_suspend() noexcept { return {}; }
  static void unhandled_exception() noexcept { std::terminate(); }

  /// The waiter may destroy this coroutine.
  void finish() {
    done = true;
    if (waiter != nullptr) waiter->finished();
  }
  void fail(Failure cause) {
    failure = took_effect ? cause.after_effect() : std::move(cause);
    finish();
  }

  Waiter* waiter = nullptr;
  std::optional<Failure> failure;
  bool done = false;
  bool took_effect = false;
};

}  // namespace detail

/// A lazy coroutine of one thread that gives a T or fails.
///
/// `co_await task` gives the T; if the task fails, the awaiting coroutine stops there and fails the same
/// way. `co_await attempt(task)` gives a Result instead. `co_await fail(message)` starts a failure.
///
/// After `co_await took_effect()`, no failure of this task, nor of any that awaits it, says that nothing ran.
template <class T = Done>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::PromiseBase {  // NOLINT(readability-identifier-naming)
    Task get_return_object() { return Task{std::coroutine_handle<promise_type>::from_promise(*this)}; }
    void return_value(T result) { value.emplace(std::move(result)); }
    std::optional<T> value;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  /// Runs up to the first wait. True if that was the end; otherwise `waiter` hears of the end.
  /// Returning, not resuming, keeps the stack flat in a loop of tasks that never wait.
  bool start(detail::Waiter& waiter) {
    handle_.resume();
    handle_.promise().waiter = &waiter;
    return handle_.promise().done;
  }
  [[nodiscard]] bool failed() const { return handle_.promise().failure.has_value(); }
  Result<T> take() {
    auto& promise = handle_.promise();
    return {std::move(promise.value), std::move(promise.failure).value_or(Failure{}), promise.took_effect};
  }

  template <bool catches>
  class Awaiter final : public std::suspend_always, detail::Waiter {
   public:
    explicit Awaiter(Task task) : task_(std::move(task)) {}

    template <class P>
    bool await_suspend(std::coroutine_handle<P> parent) {
      parent_ = parent;
      promise_ = &parent.promise();
      if (!task_.start(*this)) return true;
      promise_->took_effect |= task_.handle_.promise().took_effect;
      if (catches || !task_.failed()) return false;
      finished();
      return true;
    }
    auto await_resume() {
      if constexpr (catches) {
        return task_.take();
      } else {
        return std::move(*task_.take());
      }
    }

   private:
    void finished() override {
      promise_->took_effect |= task_.handle_.promise().took_effect;
      if (catches || !task_.failed()) return parent_.resume();
      promise_->fail(task_.take().failure);
    }

    Task task_;
    std::coroutine_handle<> parent_;
    detail::PromiseBase* promise_ = nullptr;
  };

  Awaiter<false> operator co_await() && { return Awaiter<false>{std::move(*this)}; }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

template <class T>
auto attempt(Task<T> task) {
  return typename Task<T>::template Awaiter<true>{std::move(task)};
}

/// A task that has its value already.
template <class T>
Task<T> ready(T value) {
  co_return std::move(value);
}

class [[nodiscard]] Fail : public std::suspend_always {
 public:
  explicit Fail(Failure failure) : failure_(std::move(failure)) {}

  template <class P>
  void await_suspend(std::coroutine_handle<P> self) {
    self.promise().fail(std::move(failure_));
  }

 private:
  Failure failure_;
};

inline Fail fail(Failure failure) { return Fail{std::move(failure)}; }
inline Fail fail(std::string error) { return Fail{Failure{std::move(error)}}; }

/// For a command that met a fence, a held gate or a changed descriptor before it had any effect. Whoever
/// catches it reads the descriptor again and starts the command over.
inline Fail start_over() { return Fail{Failure{Fault::Kind::outdated, std::string{outdated}}}; }

struct [[nodiscard]] Effect : std::suspend_always {
  template <class P>
  bool await_suspend(std::coroutine_handle<P> self) const {
    self.promise().took_effect |= happened;
    return false;
  }
  bool happened;
};

/// Await it once a step has changed what clients see.
inline Effect took_effect(bool happened = true) { return {{}, happened}; }

/// Runs a step that follows an effect which is no concern of the tasks above, unless the step fails.
template <class T>
Task<T> sequel(Task<T> step) {
  auto result = co_await attempt(std::move(step));
  if (!result) co_await fail(result.failure.after_effect());
  co_return std::move(*result);
}

namespace detail {

template <class T>
class All final : public std::suspend_always, Waiter {
 public:
  All(std::vector<Task<T>>& tasks, std::size_t window) : tasks_(tasks), window_(window) {}

  bool await_suspend(std::coroutine_handle<> parent) {
    parent_ = parent;
    return fill();
  }

 private:
  bool fill() {
    while (running_ < window_ && next_ < tasks_.size()) {
      if (!tasks_[next_++].start(*this)) ++running_;
    }
    return running_ > 0;
  }
  void finished() override {
    --running_;
    if (!fill()) parent_.resume();
  }

  std::vector<Task<T>>& tasks_;
  std::size_t window_;
  std::size_t next_ = 0;
  std::size_t running_ = 0;
  std::coroutine_handle<> parent_;
};

}  // namespace detail

/// Runs every task to its end, at most `window` at a time. Never fails.
template <class T>
Task<std::vector<Result<T>>> attempt_all(std::vector<Task<T>> tasks, std::size_t window = 64) {
  detail::All<T> everything{tasks, window};
  co_await everything;
  std::vector<Result<T>> results;
  results.reserve(tasks.size());
  bool any_effect = false;
  for (auto& task : tasks) any_effect |= results.emplace_back(task.take()).took_effect;
  co_await took_effect(any_effect);
  co_return std::move(results);
}

/// As attempt_all, but once all have ended it fails with the first failure.
template <class T>
Task<std::vector<T>> all(std::vector<Task<T>> tasks, std::size_t window = 64) {
  auto results = co_await attempt_all(std::move(tasks), window);
  std::vector<T> values;
  values.reserve(results.size());
  for (auto& result : results) {
    if (!result) co_await fail(result.failure);
    values.push_back(std::move(*result));
  }
  co_return std::move(values);
}

}  // namespace keyfan::io
