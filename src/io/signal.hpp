#pragma once

#include <utility>

#include "io/clock.hpp"
#include "io/fan_out.hpp"

namespace keyfan::io {

/// Lets one task wait for word from another of its thread. Word that comes first is kept.
class Signal {
 public:
  struct Wait : std::suspend_always {
    [[nodiscard]] bool await_ready() const { return std::exchange(signal->is_given_, false); }
    void await_suspend(std::coroutine_handle<> self) const { signal->waiting_ = Sleeper{self}; }
    Signal* signal;
  };

  [[nodiscard]] Wait wait() { return {{}, this}; }
  /// The waiting task goes on at once, and may destroy this.
  void give() {
    if (const Sleeper waiting = std::exchange(waiting_, {})) return waiting();
    is_given_ = true;
  }
  /// The same from the loop, once the caller has come to a wait of its own.
  void give_later(Clock& clock) {
    if (const Sleeper waiting = std::exchange(waiting_, {})) return clock.after({}, waiting);
    is_given_ = true;
  }

 private:
  Sleeper waiting_;
  bool is_given_ = false;
};

}  // namespace keyfan::io
