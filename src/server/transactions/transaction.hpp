#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/routes.hpp"

namespace keyfan::cluster {
class PrivateLine;
}

namespace keyfan::server {

class Worker;

/// Judges, command by command, whether one node can run a transaction as a real one.
struct Reach {
  void add(cluster::Slot other);
  void add(const Worker& worker, const Call& call);

  std::optional<cluster::Slot> slot;
  std::string obstacle;  ///< Why it cannot; empty if it can.
};

/// A client's watched keys and queued commands.
struct Transaction {
  /// The watched keys of one slot, and the connection on which their node watches them.
  struct Watch {
    std::set<std::string> keys;
    std::shared_ptr<cluster::PrivateLine> line;
  };

  std::map<cluster::Slot, Watch> watches;
  std::vector<io::Bytes> queue;
  Reach reach;
  std::size_t weight = 0;  ///< Roughly the bytes that it holds.
  bool doomed = false;     ///< A command got an error in place of QUEUED.
  bool unsure = false;     ///< A watched key may have changed unseen.
};

/// Whether the command runs at once even inside MULTI.
bool skips_queue(const Call& call);
/// Queues a command inside MULTI, or gives the error that refuses it.
resp::Frame enqueue(Session& session, const Call& call, std::string_view request);
/// Notes that a command inside MULTI got an error, so that EXEC runs nothing.
void doom(Session& session, const Call& call);
/// Ends the transaction, if there is one, and gives the reply to an EXEC that is itself amiss.
resp::Frame refuse_exec(Session& session, std::string_view error);

/// The error for a transaction that `reach` has found an obstacle to, unless the settings allow it.
std::string strict_refusal(const Worker& worker, const Reach& reach);

/// EXEC's reply. The transaction's lines are used up.
Reply execute(Session& session, std::shared_ptr<Transaction> transaction);

}  // namespace keyfan::server
