#pragma once

#include "io/loop.hpp"
#include "io/scope.hpp"

namespace keyfan::io {

template <class T>
Task<> stop_after(Loop& loop, Task<T> job, Result<T>& outcome) {
  outcome = co_await attempt(std::move(job));
  loop.stop();
  co_return {};
}

/// Runs the loop until the job has ended.
template <class T>
Result<T> run_to_end(Loop& loop, Task<T> job) {
  Result<T> outcome;
  Scope scope;
  scope.spawn(stop_after(loop, std::move(job), outcome));
  loop.run();
  return outcome;
}

}  // namespace keyfan::io
