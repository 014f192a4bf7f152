#pragma once

#include <list>
#include <optional>
#include <string>

#include "cluster/command.hpp"
#include "io/fan_out.hpp"
#include "parts/marker.hpp"
#include "parts/timing.hpp"

namespace keyfan::parts {

/// What one wait found of a primary's replicas.
struct Standing {
  [[nodiscard]] bool is_safe(Millis written_off) const {
    return caught_up && (!away || *away >= written_off);
  }

  bool caught_up = false;  ///< Those that are online.
  /// If the cluster lists replicas that are not online: for how long all of those have been away.
  std::optional<Millis> away;
  bool is_unknown = false;  ///< The node has replicas, and no way to tell how far they are.
};

/// One sender's waits for one primary's replicas. One runs at a time, for all who came before it began.
class ReplicaWatch {
 public:
  static ReplicaWatch& of(cluster::Sender& sender, const config::Address& node);
  ReplicaWatch(cluster::Sender& sender, config::Address node) : sender_(sender), node_(std::move(node)) {}

  /// Never fails. `taking` is a slot that the node has, or is importing, although the map may not say so.
  io::Task<Standing> wait(std::optional<cluster::Slot> taking = std::nullopt);
  /// `Standing::is_unknown`, as of a wait within the last minute. Never fails.
  io::Task<bool> is_blind();
  [[nodiscard]] bool is_troubled() const { return now() < troubled_until_; }

 private:
  struct Waiter;
  /// A replica that the cluster lists.
  struct Listed {
    config::Address address;
    std::optional<io::Instant> down_since;
  };

  [[nodiscard]] io::Instant now() const { return sender_.clock().now(); }
  io::Task<Standing> look();
  io::Task<Standing> look_blindly(marker::Links links, Millis limit);
  io::Task<std::optional<std::int64_t>> try_wait(std::int64_t wanted, Millis limit);
  io::Task<> read_members();
  io::Task<std::vector<Listed>> find_missing(marker::Links links);

  cluster::Sender& sender_;
  config::Address node_;
  std::optional<cluster::Slot> taking_;
  bool is_running_ = false;
  std::list<Waiter*> waiting_;

  std::vector<Listed> listed_;
  io::Instant listed_until_ = io::Instant::min();
  std::optional<io::Instant> short_since_;  ///< Since when every look has found one missing.
  std::int64_t owed_ = 0;                   ///< An offset that a replica failed to reach in time.
  /// How many replicas kept up at the last look, for as long as that is remembered.
  std::int64_t kept_up_ = 0;
  io::Instant kept_up_until_ = io::Instant::min();
  bool is_blind_ = false;
  io::Instant sight_known_until_ = io::Instant::min();
  io::Instant troubled_until_ = io::Instant::min();
  io::Instant lacks_wait_until_ = io::Instant::min();
};

}  // namespace keyfan::parts
