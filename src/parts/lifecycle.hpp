#pragma once

#include <optional>
#include <string>
#include <vector>

#include "parts/replicas.hpp"
#include "parts/store.hpp"

// How a key becomes split, is overwritten and ends.
namespace keyfan::parts {

/// The descriptor with which a layout takes a name.
Descriptor first_descriptor(Store& store, Layout layout);

/// A value that is being written under a new id, for a key that does not name it yet. If it is never
/// installed, the janitor removes it.
///
/// If a node of a split value is away, or its replica lags, the step that notices fails with `outdated`, and
/// Store::can_spread says no: the command starts over, and stores the value whole.
class Draft {
 public:
  /// Enters the layout in the index. `seen` is any recent look at the key.
  static io::Task<Draft> begin(Store& store, Seen seen, Layout layout);

  /// Sends commands that write its parts. Fails on an error, and with TRYAGAIN if the janitor came first.
  io::Task<std::vector<resp::Value>> write(std::vector<cluster::Command> commands);
  /// Await it between batches of writes: it renews the deadline when that is due, and fails if it was missed.
  io::Task<> keep_alive();
  /// Gives up the value now, and not only at the janitor's pass. Never after an install of unknown outcome.
  io::Task<> discard();

  /// Returns once no failover can take what has been written.
  io::Task<> secure();

  /// Its shape may still change, and its parts may shrink; index::cover must precede further parts.
  Layout layout;
  /// No descriptor may adopt the id after this, on the key's node.
  NodeTime deadline;
  ReplicaBarrier barrier;
  /// False for a value that stays whole if a failover drops what was written to its parts.
  bool needs_replicas = true;

 private:
  Draft(Store& store, const Seen& seen, Layout planned);

  /// Fails: with `outdated` if the `error` of a step on these slots is trouble that a whole value may avoid.
  io::Task<> give_way(std::vector<cluster::Slot> slots, std::string error);
  io::Task<> abandon();

  Store* store_;
  std::string key_;
  io::Instant renewed_;
  bool is_secure_ = false;
  bool is_abandoned_ = false;
};

/// Makes the draft the key's value, in place of whatever `seen` showed. With `plain`, the draft's one part
/// becomes an ordinary key. False, with nothing changed, if the key's type or descriptor has changed since:
/// open it and try again with the same draft. `old_text` receives a plain string that was overwritten.
io::Task<bool> install(Store& store, Seen seen, Draft& draft, Expiry expiry, bool plain = false,
                       std::optional<std::string>* old_text = nullptr);

/// Turns the plain key that `seen` showed into a layout of one part with this shape, TTL and all. Gives the
/// key as it is then, or null if its type has changed since, or `seen` is older than `owner_time`.
io::Task<Seen> adopt(Store& store, Seen seen, std::uint32_t rule, std::string shape = {});

/// The commit of a move to plain, for its owner: the one part of the target that `seen` showed becomes the
/// key, with the key's expiry. False, with nothing changed, if the descriptor has changed or the move is
/// overdue.
io::Task<bool> give_name_to_target(Store& store, Seen seen);

/// Deletes the split key that `seen` showed. False, with nothing changed, if its descriptor has changed
/// since.
io::Task<bool> remove(Store& store, Seen seen);

/// Ends every lease on the parts of a key whose descriptor the caller has marked as held. Its name may then
/// be written as any key's.
io::Task<> end_leases(Store& store, Seen held);
/// Frees its parts after that. What this cannot do is left to the janitor.
io::Task<> free_replaced(Store& store, Seen held, const ReplicaBarrier& barrier);

/// Fences the parts of a dying key, then removes its descriptor or installs its successor.
io::Task<> finish_dying(Store& store, Seen seen);

}  // namespace keyfan::parts
