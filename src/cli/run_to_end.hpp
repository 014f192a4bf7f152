#pragma once

#include "io/loop.hpp"
#include "io/scope.hpp"

namespace keyfan::cli {

template <class T>
io::Task<> stop_after(io::Loop& loop, io::Task<T> job, io::Result<T>& outcome) {
  outcome = co_await io::attempt(std::move(job));
  loop.stop();
  co_return {};
}

/// Runs the loop until the job has ended.
template <class T>
io::Result<T> run_to_end(io::Loop& loop, io::Task<T> job) {
  io::Result<T> outcome;
  io::Scope scope;
  scope.spawn(stop_after(loop, std::move(job), outcome));
  loop.run();
  return outcome;
}

}  // namespace keyfan::cli
