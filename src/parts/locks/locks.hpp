#pragma once

#include <deque>
#include <functional>
#include <map>

#include "io/locals.hpp"
#include "io/signal.hpp"
#include "parts/locks/lock.hpp"
#include "parts/replicas.hpp"

namespace keyfan::parts {

/// A command on one part, in RESP2 and as `on_part` limits it; see lock_part.lua.
struct PartWork {
  std::uint32_t part = 0;
  std::vector<std::string_view> words;  ///< Its name, then those after the key. None: only the lock is taken.
  /// The elements that it may change: the first one's place among the words, their distance and their number.
  std::size_t first = 0;
  std::size_t stride = 1;
  std::size_t changed = 0;
  bool grows = false;  ///< A full node refuses it.
};

/// A command on plain keys of one slot.
struct KeyWork {
  struct Key {
    std::size_t word;
    bool written;
  };
  std::vector<std::string_view> words;
  std::vector<Key> keys;
  bool takes_descriptor =
      false;  ///< Its one key is a split list or string. A list's own parts are copied too.
};

/// One attempt at a transaction, for its owner; see lock.hpp. Work takes its locks as it runs, in its order
/// on each bucket and slot. Once a step has failed every later one does, and the owner must `release`.
///
/// It never waits for anything but the locks of a lesser ticket. Where it meets another's, a move's hold or a
/// key in another form, it fails with io::outdated.
class Locks {
 public:
  /// The ticket will lie in `slot`. `rank` is the number of earlier attempts.
  Locks(Store& store, cluster::Slot slot, unsigned rank, resp::Protocol protocol);

  /// The replies. `seen` is a lease on a key whose descriptor has a move number, since only then does a
  /// deletion look at its gates.
  io::Task<std::vector<resp::Frame>> run(const Sighting& seen, std::vector<PartWork> work);
  io::Task<resp::Frame> run(KeyWork work);
  /// Locks the parts, after all earlier work. They may then be read where they lie aside.
  io::Task<> take(const Sighting& seen, std::vector<std::uint32_t> parts);
  /// Before anything else: locks plain keys of one slot by a script that `send` runs. False if that gives a
  /// null.
  io::Task<bool> take_by(std::vector<std::string> keys,
                         std::function<io::Task<resp::Frame>(cluster::Command)> send);

  /// The name under which the owner works on a locked descriptor.
  [[nodiscard]] std::string copy_of(const std::string& key) const { return Lock{key}.aside(ticket_, true); }
  /// By key: what those copies hold now.
  std::map<std::string, Descriptor> descriptors;
  io::Task<> describe(std::string key, Descriptor next);
  bool is_quiet = false;          ///< The owner publishes the work's keyspace events.
  io::Locals notes;               ///< What the owner has read, and need not read again.
  std::size_t command_count = 0;  ///< How many the owner has to run.
  /// What must not be done unless the work counts.
  std::vector<std::function<void()>> after_commit;

  /// While this is set, `run` sends nothing. It gives the signal, and waits for someone to `flush`.
  io::Signal* deferring = nullptr;
  /// How many calls of `run` wait so.
  [[nodiscard]] std::size_t deferred() const { return deferred_.size(); }
  io::Task<> flush();

  /// Whether the split key had no element at some moment. It may take further locks to tell.
  io::Task<bool> was_emptied(const Sighting& seen);
  /// One of the key's parts that were written, and how many elements all its writes have named.
  [[nodiscard]] std::pair<std::uint32_t, std::int64_t> writes_to(const Sighting& seen) const;

  struct NewExpiry {
    Seen seen;  ///< Of a split key in the ticket's slot.
    Expiry expiry;
  };
  /// Makes the work count, and ends the locks. A failure other than an unknown outcome has changed nothing.
  /// What may follow the reply is left to `tidy`.
  io::Task<> commit(std::optional<NewExpiry> change);
  /// Undoes the work, unless it may count. Never fails: others settle what it cannot reach.
  io::Task<> release();
  /// After a commit: removes the ticket once no lock names it any more.
  io::Task<> tidy();

  [[nodiscard]] cluster::Slot slot() const { return ticket_.slot(); }
  [[nodiscard]] const std::optional<io::Failure>& failure() const { return failure_; }
  /// Others' locks that made it give up, by their tickets.
  std::map<std::string, std::vector<Lock>> blockers;

 private:
  /// One call of `run`.
  struct Order {
    std::vector<resp::Frame> replies;
    std::optional<io::Signal> done;
  };
  struct Piece {
    Order* order;
    std::size_t place;
    PartWork on_part;
    KeyWork on_keys;
  };
  struct Standing {
    bool is_taken = false;  ///< Otherwise it may be.
    bool is_written = false;
    bool is_described = false;
    Id id{};  ///< The rest are for a part.
    std::uint32_t part = 0;
    bool was_empty = false;
    bool was_emptied = false;
    std::int64_t elements_written = 0;
  };
  /// The work that waits for one part, or for the plain keys of one slot.
  struct Lane {
    std::string part;
    Kind kind{};
    std::deque<Piece> pieces;
    std::size_t in_flight = 0;
    bool only_locks = false;  ///< The pieces in flight have sent for their locks, and are still to run.
  };

  io::Task<> see_through(Order& order);
  io::Task<> send_all();
  cluster::Command next_on_part(Lane& lane);
  cluster::Command next_on_keys(Lane& lane);
  cluster::Command key_script(const cluster::Script& script, const std::map<std::string_view, bool>& keys);
  [[nodiscard]] std::map<std::string_view, bool> keys_in_flight(const Lane& lane) const;
  /// Gives the failure that the reply amounts to, if any. Notes another's lock in `blockers`.
  std::optional<io::Failure> accept_on_part(Lane& lane, std::string_view reply);
  std::optional<io::Failure> accept_on_keys(Lane& lane, std::string_view reply);
  /// For the answer of lock_keys.lua.
  void note_ttl(std::string_view reply);
  std::optional<cluster::Command> renewal();
  io::Task<> use_ticket(std::optional<NewExpiry> change);
  /// Gives how many of them were there to end; none that is unanswered.
  io::Task<std::size_t> unlock_all(bool keeps_writes);
  [[nodiscard]] std::vector<cluster::Slot> slots() const;

  Store& store_;
  Ticket ticket_;
  resp::Protocol protocol_;
  ReplicaBarrier barrier_;
  io::Instant began_;
  std::optional<io::Instant> renewed_;
  io::Instant last_sent_;
  /// No locked key expires before this. Redis stops the clock for a transaction, so one that lasts longer
  /// starts over.
  io::Instant first_expiry_ = io::Instant::max();
  std::map<std::string, Standing, std::less<>> locks_;
  std::map<std::string, Lane> lanes_;  ///< By the part's name, or the slot's tag.
  std::vector<Order*> deferred_;
  std::optional<io::Failure> failure_;
  bool may_count_ = false;
  bool is_unlocked_ = false;
};

}  // namespace keyfan::parts
