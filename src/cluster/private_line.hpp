#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cluster/command.hpp"
#include "cluster/connection.hpp"
#include "cluster/timers.hpp"
#include "io/fan_out.hpp"
#include "io/scope.hpp"

namespace keyfan::cluster {

class PrivateLines;

/// A connection that one client has to itself, for a blocking command or a WATCH. It carries one command at
/// a time, and never reconnects: what the node knew of it is not silently lost.
class PrivateLine final : Connection::Listener, public std::enable_shared_from_this<PrivateLine> {
 public:
  static constexpr io::Duration forever = io::Duration::max();

  PrivateLine(PrivateLines& pool, config::Address address, resp::Protocol protocol);
  ~PrivateLine();

  /// The node's reply, or keyfan's error as for Request::finish. Never fails.
  io::Task<resp::Frame> exchange(Command command);
  /// The same for a command that the node may hold for `longest`. Calls `waiting` once the node has it.
  io::Task<resp::Frame> block(Command command, io::Duration longest, std::function<void()> waiting);
  /// Has `block` give a null soon, unless the command has taken something: that is still its reply. With
  /// `at_once`, a command that is known to be waiting is cut off without asking the node.
  void interrupt(bool at_once);
  /// As `interrupt`, for one who goes on after a null: if the line has to hang up, the outcome is unknown.
  void recall();

  [[nodiscard]] const config::Address& address() const { return address_; }
  [[nodiscard]] resp::Protocol protocol() const { return protocol_; }
  /// Whether the latest command left the proxy.
  [[nodiscard]] bool has_sent() const { return sent_; }

  /// Commands go with ASKING.
  bool asking = false;

 private:
  friend class PrivateLines;

  struct Question final : Request {
    void finish(io::Bytes /*reply*/) override {}
  };
  struct Answer : std::suspend_always {
    void await_suspend(std::coroutine_handle<> self) const { line->awaiting_ = io::Sleeper{self}; }
    PrivateLine* line;
  };

  void on_ready(Connection& connection) override;
  void on_reply(Connection& connection, Request* request, io::Bytes reply) override;
  void on_unasked(Connection& connection, io::Bytes frame) override;
  void on_lost(Connection& connection, const std::string& cause) override;

  void tick(io::Duration elapsed);
  void ask_to_unblock();
  static io::Task<> unblock(std::shared_ptr<PrivateLine> line);
  void lose(const std::string& cause);
  /// Closes the connection. The command under way, if any, gets `reply` from the loop.
  void close(resp::Frame reply);

  PrivateLines& pool_;
  config::Address address_;
  resp::Protocol protocol_;
  std::unique_ptr<Connection> connection_;
  Question command_;
  /// CLIENT ID, in the same write as a blocking command. Its reply shows that the node has both.
  Question herald_;
  std::optional<std::int64_t> id_;
  std::function<void()> on_waiting_;
  io::Sleeper awaiting_;
  resp::Frame reply_;
  io::Duration blocks_for_{};
  bool sent_ = false;
  bool waiting_ = false;
  bool interrupted_ = false;
  bool recalled_ = false;
  bool unblocking_ = false;
  Timers timers_;
};

/// One thread's private lines. It keeps a few idle ones, and checks on the nodes that hold a blocked command,
/// since those have nothing to say. It must outlive its lines.
class PrivateLines {
 public:
  PrivateLines(io::Loop& loop, Sender& sender, const config::ClusterSettings& settings);

  std::shared_ptr<PrivateLine> take(const config::Address& node, resp::Protocol protocol);
  /// For a line that watches no key.
  void give(std::shared_ptr<PrivateLine> line);
  /// Pings the node on a shared connection, so that the router notices a failover. If the node does not
  /// answer, the commands on its private lines fail.
  void check(const config::Address& node);

  [[nodiscard]] Sender& sender() const { return sender_; }
  /// Whether a line has had to hang up, since its node would not unblock it.
  [[nodiscard]] bool has_hung_up() const { return has_hung_up_; }

 private:
  friend class PrivateLine;

  io::Task<> ping(config::Address node);
  void keep_ticking();

  io::Loop& loop_;
  Sender& sender_;
  const config::ClusterSettings& settings_;
  std::set<PrivateLine*> busy_;
  std::vector<std::shared_ptr<PrivateLine>> idle_;
  std::vector<config::Address> checked_;
  bool ticking_ = false;
  bool has_hung_up_ = false;
  Timers timers_;
  io::Scope errands_;
};

/// Takes one command to the node that serves its slot, on private lines.
class Pursuit {
 public:
  Pursuit(PrivateLines& lines, Slot slot, resp::Protocol protocol)
      : lines_(lines), slot_(slot), protocol_(protocol) {}

  /// The line to try next.
  io::Task<std::shared_ptr<PrivateLine>> line();
  /// Whether `reply` proves that the command did not run, and that it should go again. Fails with TRYAGAIN
  /// once that has gone on for the whole timeout.
  io::Task<bool> goes_on(const PrivateLine& line, std::string_view reply);
  /// Starts that timeout anew.
  void renew() { pauses_ = 0; }

 private:
  io::Task<> pause(std::string error);

  PrivateLines& lines_;
  Slot slot_;
  resp::Protocol protocol_;
  std::optional<config::Address> target_;
  bool asking_ = false;
  unsigned pauses_ = 0;
  io::Instant troubled_since_;
};

}  // namespace keyfan::cluster
