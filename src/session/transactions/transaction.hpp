#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "session/routes.hpp"

namespace keyfan::cluster {
class PrivateLine;
}

namespace keyfan::server {

class Worker;

/// Judges, command by command, whether one node can run a transaction as a real one.
struct Reach {
  void add(cluster::Slot other);
  /// `local` is what the proxy itself does with the command, if anything.
  void add(const Call& call, const Plan& plan, const Local* local);

  std::optional<cluster::Slot> slot;
  std::string obstacle;  ///< Why it cannot; empty if it can.

  /// Its commands go to the node as they are, and nothing has to follow them.
  bool is_plain = true;
  std::string first_key;
  std::size_t other_keys = 0;  ///< A hash of them; 0 if there are none.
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
  std::shared_ptr<const RuleSet> rules;  ///< Those by which its first command was queued.
  std::size_t weight = 0;                ///< Roughly the bytes that it holds.
  bool doomed = false;                   ///< A command got an error in place of QUEUED.
  bool unsure = false;                   ///< A watched key may have changed unseen.
};

/// Queues a command inside MULTI, or gives the error that refuses it.
resp::Frame enqueue(Session& session, const Call& call, const Plan& plan, std::string_view request);
/// Notes that a command inside MULTI got an error, so that EXEC runs nothing.
void doom(Session& session, const Call& call);
/// Ends the transaction, if there is one, and gives the reply to an EXEC that is itself amiss.
resp::Frame refuse_exec(Session& session, std::string_view error);

/// The error for a transaction that `reach` has found an obstacle to, unless the settings allow it.
std::string strict_refusal(const Worker& worker, const Reach& reach);

/// Starts `request.transaction`, whose lines are then used up. `release` is called once it is sure to start.
bool execute(Dispatch& request, void (*release)(Session& session));
/// Counts its commands, and their replies within EXEC's, towards the hot and big keys.
void count_commands(Worker& worker, const Transaction& transaction, std::string_view reply);

}  // namespace keyfan::server
