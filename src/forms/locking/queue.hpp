#pragma once

#include "forms/locking/transaction.hpp"
#include "forms/splitting/rounds.hpp"

namespace keyfan::locking {

/// A split key that must be whole for a command.
struct Unfit {
  const Call* call;
  std::string key;
};

/// One client's transaction on its way through the locks.
struct Member {
  std::span<const Call> calls;
  resp::Protocol protocol = resp::Protocol::resp2;
  std::map<cluster::Slot, Watch>* watches = nullptr;
  bool needs_split_key = false;  ///< Without one it fails with needs_whole, and has not run.
  resp::Frame reply;             ///< EXEC's.
  std::optional<Unfit> unfit;    ///< With a failure of needs_whole.
};

/// Runs the transaction under locks, and fills in its reply. A thread's transactions on one key wait in line,
/// and those that have gathered run one after another under one ticket. So they never meet each other's
/// locks, and more of them cost less each.
io::Task<> run_locked(Engine& engine, Member& member);

/// As many of a burst's commands as may go as one transaction, so that its locks are short.
std::span<const Call> first_few(std::span<const Call> calls);
/// Runs a burst's commands on a split key as one transaction. Never fails.
io::Task<splitting::Served> serve_as_one(Engine& engine, std::span<const Call> calls);

}  // namespace keyfan::locking
