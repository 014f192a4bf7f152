#pragma once

#include <cstdint>
#include <string_view>

#include "cluster/sender.hpp"
#include "strategies/call.hpp"

namespace keyfan::strategies {
struct Scatter;
}

namespace keyfan::server {

namespace metrics {
struct Row;
}
class Session;

/// What a command in flight holds against its client's later ones, so that none can overtake it.
struct Claim {
  /// Ways beside those of strategies::way.
  static constexpr std::uint64_t forwarded = 0;
  /// Redis may turn back a command of several keys, and run a later one on one of those keys.
  static constexpr std::uint64_t several_reads = 1;
  /// Messages, which keep their order on one slot.
  static constexpr std::uint64_t to_hub = 2;
  static constexpr std::uint64_t to_shard = 3;
  /// Reads served from what the proxy keeps. They wait for writes, but not for each other.
  static constexpr std::uint64_t kept_reads = 4;
  static constexpr std::uint64_t alone = ~std::uint64_t{0};

  [[nodiscard]] bool conflicts(const Claim& other) const {
    if (way == other.way && way != alone) return false;
    return everything || other.everything ||
           (slot == other.slot && (key.empty() || other.key.empty() || key == other.key));
  }

  std::uint64_t way = forwarded;
  cluster::Slot slot{};
  bool everything = false;
  std::string_view key;  ///< Empty: every key of the slot.
};

/// A client's request, from when it is read until its reply is sent.
struct Pending final : cluster::Request {
  enum class Stage : std::uint8_t {
    running,
    turned_back,  ///< It did not run, and waits to be dispatched again.
    done,
  };

  void finish(io::Bytes answer) override;
  [[nodiscard]] const io::Bytes& as_sent() const { return request.empty() ? wire : request; }

  Session* session = nullptr;
  Pending* next = nullptr;
  Stage stage = Stage::done;
  resp::Protocol protocol = resp::Protocol::resp2;
  bool sample = false;
  bool counted = false;  ///< The sketch is to count it.
  bool joined = false;   ///< It arrived together with the request before it.
  bool kept = false;     ///< A read that `cache` or `top` serves.
  bool waits = false;    ///< It may block, so its duration says nothing.
  Claim claim;
  io::Bytes request;  ///< Empty if `wire` is the same.
  io::Bytes reply;
  strategies::Shortcut::Settle settle = nullptr;
  io::Instant trusted_until = io::Instant::max();
  /// When it was first sent, if it is a write whose reply `top` or `touch_every` learns from.
  io::Instant followed;

  /// A command done key by key is followed in the queue by its pieces, which point to it.
  const strategies::Scatter* scatter = nullptr;
  Pending* whole = nullptr;
  std::uint32_t unfinished = 0;

  std::uint32_t fan_out = 0;    ///< The Redis commands sent for it.
  metrics::Row* row = nullptr;  ///< Where it is counted; null for a piece, or what was no request.
  io::Instant started;
  io::Instant ended;  ///< Not set if it was answered at once.
};

}  // namespace keyfan::server
