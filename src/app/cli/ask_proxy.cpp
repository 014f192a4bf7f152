#include "app/cli/ask_proxy.hpp"

#include <optional>
#include <utility>
#include <vector>

#include "cluster/lone_command.hpp"
#include "io/tls.hpp"

namespace keyfan::cli {
namespace {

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
    auto frame =
        co_await io::attempt(cluster::send_alone(loop, proxy, resp::Protocol::resp2, login, command));
    if (frame) {
      resp::Value reply = resp::Value::parse(*frame);
      if (reply.is_error()) co_await io::fail(reply.text);
      co_return std::move(reply);
    }
    const std::string& cause = frame.failure.message;
    const bool is_untrusted = cause.find(io::untrusted_certificate) != std::string::npos;
    if (trouble.empty() || !is_untrusted) trouble = cause;
    if (!is_untrusted) break;
  }
  co_await io::fail(trouble);
  co_return {};
}

}  // namespace keyfan::cli
