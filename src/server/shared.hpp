#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "config/settings.hpp"
#include "server/housekeeper.hpp"

namespace keyfan::server {

/// What the threads of a proxy have in common. A request only reads it.
struct Shared {
  void publish(Knowledge learned) {
    const std::scoped_lock lock{mutex_};
    knowledge_ = std::move(learned);
    ++edition;
  }
  [[nodiscard]] Knowledge knowledge() const {
    const std::scoped_lock lock{mutex_};
    return knowledge_;
  }

  config::Settings settings;
  parts::Recalls recalls;
  Housekeeper* housekeeper = nullptr;
  /// Grows whenever `knowledge` has changed.
  std::atomic<std::uint64_t> edition = 0;

 private:
  mutable std::mutex mutex_;
  Knowledge knowledge_;
};

}  // namespace keyfan::server
