#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/signal.hpp"
#include "io/task.hpp"

namespace keyfan::io {

/// Lets one thread's tasks that need the same thing done share one run of it.
template <class T>
class SingleFlight {
 public:
  /// Runs the task, unless one of that name is running: then this ends as that does, which began earlier.
  Task<T> run(Clock& clock, std::string name, Task<T> task) {
    const auto [place, is_first] = running_.try_emplace(std::move(name));
    Waiter self;
    if (is_first) {
      self.outcome = co_await attempt(std::move(task));
      for (Waiter* waiter : place->second) {
        waiter->outcome = self.outcome;
        waiter->signal.give_later(clock);
      }
      running_.erase(place);
    } else {
      place->second.push_back(&self);
      co_await self.signal.wait();
    }
    if (!self.outcome) co_await fail(self.outcome.failure);
    co_return std::move(*self.outcome);
  }

 private:
  struct Waiter {
    Signal signal;
    Result<T> outcome;
  };

  std::map<std::string, std::vector<Waiter*>> running_;
};

}  // namespace keyfan::io
