#pragma once

#include <cstddef>
#include <list>

#include "io/task.hpp"

namespace keyfan::io {

/// Owns tasks that nobody awaits. Destroy it only once nothing can resume them any more.
class Scope {
 public:
  /// Starts the task now. Its failure is dropped: a task that must report one does so itself.
  void spawn(Task<> task) {
    Root& root = roots_.emplace_front(*this, std::move(task));
    root.place = roots_.begin();
    if (root.task.start(root)) root.finished();
  }
  [[nodiscard]] std::size_t size() const { return roots_.size(); }

 private:
  struct Root final : detail::Waiter {
    Root(Scope& owner, Task<> work) : scope(owner), task(std::move(work)) {}
    void finished() override { scope.roots_.erase(place); }

    Scope& scope;
    Task<> task;
    std::list<Root>::iterator place;
  };

  std::list<Root> roots_;
};

}  // namespace keyfan::io
