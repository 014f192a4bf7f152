#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cluster/command.hpp"
#include "parts/leases.hpp"

namespace keyfan::parts {

using Seen = std::shared_ptr<const Sighting>;

/// What a change of descriptor does to the key's expiry.
struct Expiry {
  static Expiry keep() { return {}; }
  /// No time is no expiry.
  static Expiry set(std::optional<NodeTime> time) { return {true, time}; }

  /// As `set_expiry` in sighting.lua takes it.
  [[nodiscard]] std::string text() const;

  bool changes = false;
  std::optional<NodeTime> at;
  bool may_slip = false;  ///< If it lies within a lease, the key expires only once that has ended.
  bool is_quiet = false;  ///< Redis is to tell subscribers nothing of it.
};

/// One thread's access to split keys: reading and changing descriptors, and the leases on them.
class Store {
 public:
  Store(cluster::Sender& sender, Recalls& recalls, std::uint64_t seed);

  /// One look at the key, whatever state it is in, once no transaction has it locked. Fails on a descriptor
  /// of an unknown format.
  io::Task<Seen> look(std::string key);
  /// The same without waiting for a lock.
  io::Task<Seen> peek(std::string key);
  /// The key as it is now: absent, plain, or split and stable or moving. It first finishes what anyone may
  /// finish: a dying or expired key, an abort, an overdue move. Renews the lease.
  io::Task<Seen> open(std::string key);
  /// The descriptor under a lease that holds, or else `open`.
  io::Task<Seen> lease(std::string key);
  /// As `open`, by a look that all who wait for one share.
  io::Task<Seen> renew(std::string key) { return share_look(std::move(key), false); }

  /// Compare-and-set: replaces the descriptor that `seen` showed, and gives what the key is then, or null
  /// if the descriptor has changed since. With `before`, null too once the node's clock has passed it; and
  /// with `seal`, unless that key of the slot is there to be removed.
  io::Task<Seen> swap(Seen seen, Descriptor next, Expiry expiry = Expiry::keep(),
                      std::optional<NodeTime> before = std::nullopt, std::string_view seal = {});

  /// Runs a script that ends in `sighting(key)` of sighting.lua, or in nil, which gives null. Renews or ends
  /// the lease.
  io::Task<Seen> observe(std::string key, cluster::Command script);
  /// The time on the key's node now, reckoned from `seen`.
  [[nodiscard]] NodeTime node_now(const Sighting& seen) const;

  /// Fails if replies from the parts of `seen` come too late to be trusted. Await it after every such reply.
  io::Task<> check_fresh(Seen seen);

  /// Whether a value of so many parts may be split just now: none of their nodes has just held up a barrier.
  [[nodiscard]] bool can_spread(std::string_view key, std::uint64_t parts) const;
  /// Notes that the key or a part of it was locked just now. For a while, a client's writes to it go one at a
  /// time, so that none overtakes one that a lock has turned back.
  void note_contention(std::string_view key);
  [[nodiscard]] bool is_contended(std::string_view key, io::Instant now) const {
    return now < contended_until_ && find_contention(key, now);
  }
  /// A new layout with a new id, starting at the key's slot. No part is in it yet. Its entry in the index
  /// needs no other node than the key's, if that has a shard.
  Layout new_layout(std::string_view key, Kind kind, std::uint32_t rule);
  std::uint64_t random();
  bool happens(double chance) { return static_cast<double>(random() >> 11) < chance * 0x1p53; }

  [[nodiscard]] cluster::Sender& sender() const { return sender_; }
  [[nodiscard]] io::Instant now() const { return sender_.clock().now(); }
  Leases& leases() { return leases_; }
  Recalls& recalls() { return recalls_; }

 private:
  io::Task<Seen> share_look(std::string key, bool lease_will_do);
  [[nodiscard]] bool find_contention(std::string_view key, io::Instant time) const;

  cluster::Sender& sender_;
  Recalls& recalls_;
  Leases leases_;
  std::uint64_t random_;
  std::map<std::string, io::Instant, std::less<>> contended_;
  io::Instant contended_until_;
  io::Instant next_sweep_;
};

/// Paces the retries of one command, and ends them after the cluster's timeout.
class Patience {
 public:
  explicit Patience(cluster::Sender& sender) : sender_(sender), start_(sender.clock().now()) {}

  /// Returns at once the first few times, then after a pause. Fails with `outdated` when time is up.
  io::Task<> wait();
  /// Starts the time anew.
  void renew() { start_ = sender_.clock().now(); }
  /// Whether the tries that come at once are used up.
  [[nodiscard]] bool has_paused() const { return tries_ > immediate; }
  /// Whether a quarter of the time has gone: what the command waits for may have lost its owner.
  [[nodiscard]] bool is_wearing() const { return sender_.clock().now() - start_ > sender_.timeout() / 4; }

 private:
  static constexpr unsigned immediate = 3;

  cluster::Sender& sender_;
  io::Instant start_;
  unsigned tries_ = 0;
};

}  // namespace keyfan::parts
