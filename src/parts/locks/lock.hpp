#pragma once

#include <optional>
#include <string>
#include <vector>

#include "parts/store.hpp"

/// A **lock** keeps everyone but one transaction from a bucket or a plain key. The data lies aside, and in
/// its place is a fence or a descriptor that names the transaction's **ticket**. Writes take effect aside,
/// where the old state is kept too. The ticket alone decides which of the two the lock's end leaves, so
/// anyone may end it.
namespace keyfan::parts {

/// `<slot>-<rank>-<random>`. Of two that meet, the one that `outranks` the other waits, and the other gives
/// up its locks, so nobody waits in a circle.
struct Ticket {
  static Ticket make(cluster::Slot slot, unsigned rank, std::uint64_t random);
  /// The one that a plain key's descriptor names; nothing if that is a split key's.
  static std::optional<Ticket> in_descriptor(std::string_view descriptor);

  [[nodiscard]] cluster::Slot slot() const;
  /// Its key: `open` while its owner renews it, then the list of the locks to keep, or `void`.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string descriptor() const;
  [[nodiscard]] bool outranks(const Ticket& other) const;
  bool operator==(const Ticket&) const = default;

  std::string text;
};

struct Lock {
  /// The keys of the scripts on it.
  [[nodiscard]] std::vector<std::string> keys(const Ticket& ticket) const;
  /// Where a plain key's value lies: the old one, or the copy that is written.
  [[nodiscard]] std::string aside(const Ticket& ticket, bool is_copy) const;
  /// Answers 0 if there was no such lock. Unless `is_quiet`, Redis tells subscribers of a plain key's end or
  /// new TTL.
  [[nodiscard]] cluster::Command unlock(const Ticket& ticket, bool keeps_writes, bool is_quiet = false) const;

  std::string name;  ///< Of a part, or else of a plain key.
};

/// How long an open ticket lasts unless it is renewed. Those who wait for a dead owner's locks outlast it.
inline Millis ticket_time(const cluster::Sender& sender) {
  return std::chrono::ceil<Millis>(sender.timeout() * 3 / 4);
}

/// For a second after a transaction has changed a bucket, this name exists; its PTTL tells when that was.
std::string sign_of_change(std::string_view part);
constexpr Millis sign_time{1000};

/// What a used ticket holds.
std::string list_of(const std::vector<Lock>& locks);
/// Answers as decide.lua does.
cluster::Command decision(const Ticket& ticket, bool by_force);

class ReplicaBarrier;

/// Waits until no failover to a replica that is keeping up can drop what these slots have taken since the
/// barrier was made. False if one may have done so already.
io::Task<bool> outlast_failovers(cluster::Sender& sender, const ReplicaBarrier& barrier,
                                 std::vector<cluster::Slot> slots);

/// Ends these locks of another transaction as its ticket says. While the owner keeps that open it does
/// nothing, unless `by_force`; the owner then starts over.
io::Task<> settle(cluster::Sender& sender, Ticket ticket, std::vector<Lock> locks, bool by_force);

/// The same for every lock on a split key's parts, without force. False if there was none.
io::Task<bool> settle_locks(cluster::Sender& sender, Layout layout);

/// Sends steps of move.lua or fence.lua, one for each of these parts, and settles by force the locks that
/// they meet. An error is a failure.
io::Task<std::vector<resp::Value>> past_locks(cluster::Sender& sender, const Layout& layout,
                                              std::span<const std::uint32_t> parts,
                                              std::vector<cluster::Command> steps,
                                              std::size_t window = cluster::default_window);

/// What all tickets' names, and those of locked keys' values, start with.
constexpr std::string_view lock_prefix = "keyfan:lock:";
/// For the janitor: ends whatever a dead owner has left under such a name.
io::Task<> settle_leftover(cluster::Sender& sender, std::string name);

}  // namespace keyfan::parts
