#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <utility>

#include "cluster/router.hpp"
#include "io/scope.hpp"
#include "support/cluster.hpp"

namespace keyfan::test {

/// Runs keyfan's own tasks against a real cluster, inside the test's process and on a clock that can skip.
class Driver final : public cluster::Sender, io::Clock {
 public:
  explicit Driver(Cluster& nodes) : router_(loop_, {{{"127.0.0.1", nodes.node(0).port()}}, 10s}) {}

  /// Runs the task to its end. Tasks in the background run meanwhile.
  template <class T>
  io::Result<T> attempt(io::Task<T> task) {
    io::Result<T> result;
    scope_.spawn(finish(std::move(task), result));
    loop_.run();
    return result;
  }
  /// As above, but a failure throws.
  template <class T>
  T operator()(io::Task<T> task) {
    io::Result<T> result = attempt(std::move(task));
    if (!result) throw std::runtime_error(result.failure.message);
    return std::move(*result);
  }

  void in_background(io::Task<> task) { scope_.spawn(std::move(task)); }
  void run_for(io::Duration length) {
    loop_.after(length, [this] { loop_.stop(); });
    loop_.run();
  }
  /// Moves `now` ahead. Timers and the nodes' clocks do not follow.
  void skip(io::Duration length) { skipped_ += length; }

  void submit(cluster::Request& request) override {
    ++sent;
    router_.submit(request);
  }
  const cluster::Topology& topology() const override { return router_.topology(); }
  io::Clock& clock() const override { return *clock_; }
  io::Duration timeout() const override { return router_.timeout(); }

  /// The number of commands so far.
  std::size_t sent = 0;

 private:
  io::Instant now() const override { return loop_.now() + skipped_; }
  void after(io::Duration delay, std::function<void()> action) override {
    loop_.after(delay, std::move(action));
  }

  template <class T>
  io::Task<> finish(io::Task<T> task, io::Result<T>& result) {
    result = co_await io::attempt(std::move(task));
    loop_.stop();
    co_return {};
  }

  io::Clock* clock_ = this;
  io::Loop loop_;
  cluster::Router router_;
  io::Duration skipped_{};
  io::Scope scope_;
};

}  // namespace keyfan::test
