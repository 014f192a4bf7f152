#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <utility>

#include "io/clock.hpp"

namespace keyfan::io {

/// The bytes that a process's large replies take, from their first piece until they are sent. Any thread may
/// use it.
struct ReplyMemory {
  /// What one client may hold whatever the others do, so that small replies never wait.
  static constexpr std::size_t free_share = std::size_t{1} << 20;
  /// What one client's replies in flight should come to.
  static constexpr std::size_t in_flight = std::size_t{4} << 20;

  /// Someone waits for room.
  void note_shortage(Instant now) { short_until = now + std::chrono::milliseconds{500}; }
  [[nodiscard]] bool is_wanted(Instant now) const { return now < short_until.load(); }

  std::atomic<std::size_t> limit = 0;
  std::atomic<std::size_t> used = 0;
  std::atomic<std::size_t> gathered = 0;   ///< The part of `used` that Rations have.
  std::atomic<std::size_t> scattered = 0;  ///< The part that clients have who each hold little.
  std::atomic<bool> has_leader = false;    ///< See Ration.
  std::atomic<Instant> short_until;
};

/// The memory of one reply that is gathered from parts, and whose size shows only at the end.
///
/// All grow side by side within a quarter of the limit. Beyond that only one, the *leader*, goes on, so that
/// one always gets to its end.
class Ration {
 public:
  static constexpr std::chrono::milliseconds retry_gap{10};

  /// Unless it `may_wait`, as one that holds locks may not, it only counts.
  Ration(ReplyMemory& memory, bool may_wait) : memory_(memory), may_wait_(may_wait) {}
  Ration(const Ration&) = delete;
  Ration& operator=(const Ration&) = delete;
  ~Ration();

  /// Whether another part may be asked for now. If so, `receive` must follow.
  bool try_ask(Instant now);
  void receive(std::size_t bytes);
  /// For one that is about to take locks and read a whole key: whether it has its turn, with some room set
  /// aside.
  bool try_begin(Instant now);
  /// Whether it has had to wait since this was last asked.
  bool take_delay() { return std::exchange(has_waited_, false); }

 private:
  bool has_room(Instant now);
  void recharge();

  ReplyMemory& memory_;
  bool may_wait_;
  std::size_t set_aside_ = 0;
  std::size_t received_ = 0;
  std::size_t parts_received_ = 0;
  std::size_t parts_asked_ = 0;  ///< And not yet received.
  std::size_t charged_ = 0;
  std::optional<Instant> waiting_since_;
  bool is_leader_ = false;
  bool has_waited_ = false;
};

}  // namespace keyfan::io
