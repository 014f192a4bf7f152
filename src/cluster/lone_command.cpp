#include "cluster/lone_command.hpp"

#include <optional>
#include <utility>

#include "cluster/connection.hpp"
#include "cluster/timers.hpp"
#include "io/fan_out.hpp"

namespace keyfan::cluster {
namespace {

class Exchange final : Connection::Listener, Request {
 public:
  struct End : std::suspend_always {
    void await_suspend(std::coroutine_handle<> self) const { exchange->awaiting_ = io::Sleeper{self}; }
    Exchange* exchange;
  };

  Exchange(io::Loop& loop, const config::Address& server, resp::Protocol protocol,
           const config::ClusterSettings& settings, const Command& command)
      : timers_(loop) {
    command.prepare(*this, true);
    io::FanOutCounter::current().charge(1);
    Connection::Listener& self = *this;
    connection_.emplace(loop, self, server, protocol, settings, nullptr);
    timers_.after(settings.timeout, [this] { give_up("it did not answer in time"); });
  }

  io::Result<resp::Frame> outcome;

 private:
  void on_ready(Connection& connection) override { connection.send(*this); }
  void on_reply(Connection& /*connection*/, Request* /*request*/, io::Bytes reply) override {
    finish(std::move(reply));
  }
  void on_unasked(Connection& /*connection*/, io::Bytes /*frame*/) override {}
  void on_lost(Connection& /*connection*/, const std::string& cause) override { give_up(cause); }

  // Resuming destroys this.
  void finish(io::Bytes reply) override {
    outcome.value.emplace(reply.view());
    awaiting_();
  }
  void give_up(const std::string& cause) {
    outcome.failure.message = cause;
    awaiting_();
  }

  std::optional<Connection> connection_;
  Timers timers_;
  io::Sleeper awaiting_;
};

/// Apart from `send_alone`, since a coroutine that fails keeps its locals until its task is destroyed.
io::Task<io::Result<resp::Frame>> outcome_of(io::Loop& loop, const config::Address& server,
                                             resp::Protocol protocol, const config::ClusterSettings& settings,
                                             const Command& command) {
  Exchange exchange{loop, server, protocol, settings, command};
  const Exchange::End end{{}, &exchange};
  co_await end;
  co_return std::move(exchange.outcome);
}

}  // namespace

io::Task<resp::Frame> send_alone(io::Loop& loop, config::Address server, resp::Protocol protocol,
                                 config::ClusterSettings settings, Command command) {
  auto outcome = co_await outcome_of(loop, server, protocol, settings, command);
  if (!outcome) co_await io::fail(outcome.failure);
  co_return std::move(*outcome);
}

}  // namespace keyfan::cluster
