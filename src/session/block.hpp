#pragma once

#include <cstdint>
#include <functional>

namespace keyfan::server {

/// What a session and its blocking command know of each other while that runs.
struct Block {
  enum class Ending : std::uint8_t {
    none,
    timeout,    ///< CLIENT UNBLOCK.
    error,      ///< CLIENT UNBLOCK ERROR.
    shutdown,   ///< The proxy is stopping.
    departure,  ///< The client has hung up, or was killed.
  };

  /// Asks the command to stop waiting; false if it was asked before. Nothing is answered from inside this
  /// call.
  bool end(Ending how) {
    if (ending != Ending::none) return false;
    ending = how;
    if (interrupt) interrupt();
    return true;
  }

  Ending ending = Ending::none;
  /// The command has found nothing to take.
  bool waiting = false;
  std::function<void()> interrupt;
  /// The rules may have changed. Nothing is answered from inside this call.
  std::function<void()> reconsider;
};

}  // namespace keyfan::server
