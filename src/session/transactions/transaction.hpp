#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "rules/database.hpp"
#include "session/routes.hpp"

namespace keyfan::cluster {
class PrivateLine;
}

namespace keyfan::server {

class Worker;

/// Judges, command by command, whether a transaction can be atomic.
struct Reach {
  /// A key that is watched, or that a command names.
  void add(const RuleSet& rules, std::string_view key);
  /// `local` is what the proxy itself does with the command, if anything.
  void add(const RuleSet& rules, const Call& call, const Plan& plan, const Local* local);

  /// Why it cannot; empty if it can.
  [[nodiscard]] std::string obstacle() const;
  /// Whether it may do without isolation, by its keys' rules or else by the proxy's setting.
  [[nodiscard]] bool is_relaxed(const Engine& engine) const {
    return !has_strict_rule && (has_relaxed_rule || engine.is_relaxed(nullptr));
  }

  std::optional<cluster::Slot> slot;
  const Database* database = nullptr;  ///< Of its first key.
  bool is_across_slots = false;
  std::string hindrance;  ///< Why it cannot even in one slot.
  /// Why it cannot in several.
  std::optional<std::string> unlockable_key;
  const CommandSpec* unlockable_command = nullptr;
  bool has_strict_rule = false;
  bool has_relaxed_rule = false;

  /// Its commands go to the node as they are, and nothing has to follow them.
  bool is_plain = true;
  bool has_hidden_keys = false;  ///< Some may be split or packed.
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
  /// The places in the queue of requests in stored names, and the commands that the client sent.
  std::vector<std::pair<std::size_t, const CommandSpec*>> translated;
  std::optional<unsigned> selected;  ///< By its last SELECT.
  Reach reach;
  std::shared_ptr<const RuleSet> rules;  ///< Those by which its first command was queued.
  std::size_t weight = 0;                ///< Roughly the bytes that it holds.
  bool doomed = false;                   ///< A command got an error in place of QUEUED.
  bool unsure = false;                   ///< A watched key may have changed unseen.
};

/// Queues a command inside MULTI, or gives the error that refuses it.
resp::Frame enqueue(Session& session, const Call& call, const Plan& plan, std::string_view request,
                    const CommandSpec* translated);
/// EXEC's reply in the client's names; nothing if it is so already.
std::optional<resp::Frame> translate_back(const Transaction& transaction, std::string_view reply);
/// Notes that a command inside MULTI got an error, so that EXEC runs nothing.
void doom(Session& session, const Call& call);
/// Ends the transaction, if there is one, and gives the reply to an EXEC that is itself amiss.
resp::Frame refuse_exec(Session& session, std::string_view error);

/// The error for a transaction that `reach` has found an obstacle to, unless the settings allow it.
std::string strict_refusal(const Worker& worker, const Reach& reach);

/// WATCH.
Reply watch(Session& session, Call call);
/// The session's, begun if it has none.
Transaction& transaction_of(Session& session);

/// Redis counts a transaction towards its `client-query-buffer-limit`.
constexpr std::size_t weight_limit = std::size_t{1} << 30;
/// What a command or a watched key costs beside its text.
constexpr std::size_t overhead = 128;
constexpr std::string_view too_big = "ERR keyfan refuses a transaction of more than 1 GiB: split it";

/// Starts `request.transaction`, whose lines are then used up. `release` is called once it is sure to start.
bool execute(Dispatch& request, void (*release)(Session& session));
/// Counts its commands, and their replies within EXEC's, towards the hot and big keys.
void count_commands(Worker& worker, const Transaction& transaction, std::string_view reply);

}  // namespace keyfan::server
