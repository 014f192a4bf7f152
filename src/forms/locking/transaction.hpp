#pragma once

#include <functional>
#include <map>
#include <set>

#include "engine/engine.hpp"

/// Runs commands as one, on keys in any form that has a plain one. It takes the first of three ways that
/// fits:
/// **native**, as a MULTI on plain or packed keys of one slot; **locked**, see parts/locks/lock.hpp; or
/// native once the split keys are **whole**.
namespace keyfan::locking {

/// The keys of one slot that a client watches.
struct Watch {
  std::set<std::string> keys;
  /// Sends an EXEC on the connection that watches them, once. Gives a null if that cannot be done.
  std::function<Reply(cluster::Command exec)> send;
};

struct Transaction {
  /// Each has keys. Across slots, all of those are lockable and each call is too.
  std::span<const Call> calls;
  resp::Protocol protocol = resp::Protocol::resp2;
  /// What the native way sends for each call; if empty, the calls as they are.
  std::vector<cluster::Command> requests;
  std::map<cluster::Slot, Watch> watches;
  /// Where it runs if nothing has a key.
  cluster::Slot slot{};
  /// Where a key is split, it fails with needs_locks and leaves the rest to the caller.
  bool is_native_only = false;
};

/// Gives EXEC's reply, or fails. Nothing has run after a null, or a failure of known outcome.
Reply run(Engine& engine, Transaction transaction);
/// One command in that way, and its own reply.
Reply run_alone(Engine& engine, Call call);

/// Whether the command can be part of a transaction across slots.
bool is_lockable(const RuleSet& rules, const Call& call);

/// For commands that have run, or are about to, on keys that were whole: keeps those so that have to be.
void note_use(Engine& engine, std::span<const Call> calls);

}  // namespace keyfan::locking
