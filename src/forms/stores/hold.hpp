#pragma once

#include <string>

#include "parts/mover.hpp"

namespace keyfan::stores {

/// A split source while it is read. Once it is held, commands that look at its descriptor wait, and only the
/// holder changes that. Steps fail with io::outdated if someone else came first.
class Hold {
 public:
  Hold(parts::Store& store, parts::Seen seen) : store_(store), seen_(std::move(seen)) {}

  /// `seen` shows a stable list, whose scripts all check the descriptor, or the caller's own move with every
  /// part held.
  io::Task<> hold(parts::Seen seen);
  /// Holds every part of a key that is stable and no list. Any `cargo` is first filled under traffic.
  io::Task<> hold_parts(parts::Cargo* cargo = nullptr);
  /// Await it between batches: it renews the hold, or else the look, when that is due.
  io::Task<> keep_alive();
  /// Await it after the last read of held parts, and before acting on what they showed.
  io::Task<> confirm() const;
  /// From now on the hold ends as the ticket says.
  io::Task<> bind(std::string ticket, parts::NodeTime before);
  /// Ends the key if its ticket was used, and otherwise lets its commands go on. After a failure anyone may.
  io::Task<> release();

  [[nodiscard]] const parts::Seen& seen() const { return seen_; }
  [[nodiscard]] const parts::Layout& layout() const { return seen_->descriptor->layout; }
  [[nodiscard]] bool is_held() const { return move_ != 0; }

 private:
  io::Task<> renew(std::string ticket, parts::NodeTime before);

  parts::Store& store_;
  parts::Seen seen_;
  std::uint64_t move_ = 0;
  parts::Layout held_;  ///< With the parts that `hold_parts` has held.
};

}  // namespace keyfan::stores
