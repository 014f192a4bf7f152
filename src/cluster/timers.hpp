#pragma once

#include <memory>
#include <utility>

#include "io/clock.hpp"

namespace keyfan::cluster {

/// Timers that die with their owner.
class Timers {
 public:
  explicit Timers(io::Clock& clock) : clock_(clock) {}

  template <class Action>
  void after(io::Duration delay, Action action) {
    clock_.after(delay, [alive = std::weak_ptr{alive_}, action = std::move(action)] {
      if (!alive.expired()) action();
    });
  }

 private:
  io::Clock& clock_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace keyfan::cluster
