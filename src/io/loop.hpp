#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "io/clock.hpp"

namespace keyfan::io {

/// One thread's event loop. Apart from `post` and `stop`, only that thread may use it.
class Loop final : public Clock {
 public:
  Loop();
  ~Loop() override;

  void run();
  void stop();
  void post(std::function<void()> action);

  [[nodiscard]] Instant now() const override { return std::chrono::steady_clock::now(); }
  /// When the latest socket or timer event began. Costs no clock reading.
  [[nodiscard]] Instant recent() const { return recent_; }
  void after(Duration delay, std::function<void()> action) override;

  void on_signals(std::span<const int> signals, std::function<void(int)> action);
  /// Hands the descriptor of each new connection to `accepted`. Throws if the address cannot be bound.
  void listen(const std::string& host, std::uint16_t port, std::function<void(int)> accepted);
  /// The same for a Unix socket. One that nobody listens on is replaced, and `stop_listening` removes it.
  void listen(const std::string& path, std::function<void(int)> accepted);
  void stop_listening();

 private:
  friend class Channel;
  struct State;

  std::unique_ptr<State> state_;
  Instant recent_ = now();
};

}  // namespace keyfan::io
