#include "cli/ask_proxy.hpp"

#include <optional>
#include <utility>
#include <vector>

#include "cluster/connection.hpp"
#include "cluster/timers.hpp"
#include "io/tls.hpp"

namespace keyfan::cli {
namespace {

using cluster::Connection;

/// One command on a connection of its own. Awaiting its `Reply` gives the answer, or the trouble as an error.
class Exchange final : Connection::Listener, cluster::Request {
 public:
  Exchange(io::Loop& loop, const config::Address& proxy, const config::ClusterSettings& login,
           const cluster::Command& command)
      : connection_(std::in_place, loop, static_cast<Connection::Listener&>(*this), proxy,
                    resp::Protocol::resp2, login),
        timers_(loop) {
    command.prepare(*this, true);
    timers_.after(login.timeout, [this] { give_up("it did not answer in time"); });
  }

  struct Reply : std::suspend_always {
    void await_suspend(std::coroutine_handle<> self) const { exchange->awaiting_ = self; }
    [[nodiscard]] resp::Value await_resume() const { return std::move(exchange->reply_); }
    Exchange* exchange;
  };

 private:
  void on_ready(Connection& connection) override { connection.send(*this); }
  void on_reply(Connection& /*connection*/, Request* /*request*/, io::Bytes reply) override {
    finish(std::move(reply));
  }
  void on_unasked(Connection& /*connection*/, io::Bytes /*frame*/) override {}
  void on_lost(Connection& /*connection*/, const std::string& cause) override { give_up(cause); }
  void finish(io::Bytes reply) override { end(resp::Value::parse(reply.view())); }

  void give_up(const std::string& cause) { end({.type = resp::Value::Type::error, .text = cause}); }
  /// Resuming destroys this.
  void end(resp::Value reply) {
    reply_ = std::move(reply);
    connection_.reset();
    awaiting_.resume();
  }

  std::optional<Connection> connection_;
  cluster::Timers timers_;
  std::coroutine_handle<> awaiting_;
  resp::Value reply_;
};

/// The file does not say who signed the proxy's certificate, so each authority that it knows is tried: the
/// certificate's own chain, that of the clients, that of the nodes, and the system's.
std::vector<std::optional<config::Tls>> ways_to_trust(const config::Settings& settings) {
  if (!settings.tls) return {std::nullopt};
  std::vector<std::string> authorities{settings.tls->certificate};
  if (!settings.tls->ca.empty()) authorities.push_back(settings.tls->ca);
  if (settings.cluster.tls && !settings.cluster.tls->ca.empty())
    authorities.push_back(settings.cluster.tls->ca);
  authorities.emplace_back();
  std::vector<std::optional<config::Tls>> ways;
  ways.reserve(authorities.size());
  // A proxy that asks for a certificate is shown its own.
  for (const std::string& ca : authorities)
    ways.emplace_back(config::Tls{settings.tls->certificate, settings.tls->key, ca});
  return ways;
}

}  // namespace

config::Address own_proxy(const config::Settings& settings) {
  config::Address address = settings.listen;
  if (address.host == "0.0.0.0") address.host = "127.0.0.1";
  if (address.host == "::") address.host = "::1";
  return address;
}

io::Task<resp::Value> ask_proxy(io::Loop& loop, const config::Settings& settings, config::Address proxy,
                                cluster::Command command) {
  config::ClusterSettings login;
  login.timeout = settings.cluster.timeout;
  login.password = settings.password;
  std::string trouble;
  const auto ways = ways_to_trust(settings);
  for (const auto& tls : ways) {
    login.tls = tls;
    Exchange exchange{loop, proxy, login, command};
    const Exchange::Reply arrival{{}, &exchange};
    resp::Value reply = co_await arrival;
    if (!reply.is_error()) co_return std::move(reply);
    const bool is_untrusted = reply.text.find(io::untrusted_certificate) != std::string::npos;
    if (trouble.empty() || !is_untrusted) trouble = reply.text;
    if (!is_untrusted) break;
  }
  co_await io::fail(trouble);
  co_return {};
}

}  // namespace keyfan::cli
