#pragma once

#include <atomic>
#include <cstdint>

namespace keyfan::io {

/// A number that one thread changes and any may read.
class Figure {
 public:
  void add(std::int64_t amount) { value_.store(get() + amount, std::memory_order_relaxed); }
  [[nodiscard]] std::int64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> value_ = 0;
};

}  // namespace keyfan::io
