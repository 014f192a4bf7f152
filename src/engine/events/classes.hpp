#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "io/task.hpp"

namespace keyfan::cluster {
class Sender;
}

namespace keyfan::events {

/// The letters of `notify-keyspace-events` that any primary has. Threads may share it.
class Classes {
 public:
  /// False if no event is published at all.
  [[nodiscard]] bool any() const { return letters_.load(std::memory_order_relaxed) != 0; }
  [[nodiscard]] bool has_one_of(std::string_view letters) const;

  /// Asks the primaries. One that is away may have any of the letters so far. False if they forbid the
  /// question.
  io::Task<bool> refresh(cluster::Sender& sender);

 private:
  std::atomic<std::uint32_t> letters_ = 0;
};

}  // namespace keyfan::events
