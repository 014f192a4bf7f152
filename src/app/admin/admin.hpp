#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "config/settings.hpp"

namespace keyfan::server {
struct Shared;
}

namespace keyfan::server::admin {

/// What the proxy does with its clients' port.
enum class Phase : std::uint8_t { starting, listening, draining };

/// Serves health checks, metrics and the status page over HTTP or HTTPS. It has a thread and connections to
/// the cluster of its own, so that neither clients nor housekeeping wait for it.
class Admin {
 public:
  /// Throws if the address cannot be bound.
  Admin(const Shared& shared, const config::Address& address, const std::atomic<Phase>& phase);
  ~Admin();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace keyfan::server::admin
