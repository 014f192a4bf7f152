#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

namespace keyfan::server {

class Session;
struct Monitor;

/// The clients that have sent MONITOR. Any thread may use it.
class Monitors {
 public:
  /// The client watches for as long as its session keeps this.
  std::shared_ptr<Monitor> add(Session& session);
  [[nodiscard]] bool any() const { return any_.load(std::memory_order_relaxed); }
  /// Tells them of a client's request.
  void show(Session& sender, unsigned database, std::string_view request);

 private:
  std::atomic<bool> any_ = false;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Monitor>> all_;
};

}  // namespace keyfan::server
