#include <array>

#include "session/commands/common.hpp"
#include "session/session.hpp"
#include "session/users/access.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

resp::Frame ping(Session& /*session*/, const Call& call) {
  if (call.words.size() > 2) return resp::error(resp::wrong_arity("ping"));
  return call.words.size() == 2 ? resp::bulk(call.words[1]) : "+PONG\r\n";
}

resp::Frame echo(Session& /*session*/, const Call& call) { return resp::bulk(call.words[1]); }

resp::Frame quit(Session& session, const Call& /*call*/) {
  session.close_after_replies();
  return resp::ok();
}

constexpr std::string_view wrong_password = "WRONGPASS invalid username-password pair or user is disabled.";

resp::Frame log_in(Session& session, const Call& call) {
  if (call.words.size() < 2) return resp::error(resp::wrong_arity("auth"));
  if (call.words.size() > 3) return resp::error(resp::syntax_error);
  if (call.words.size() == 2 && !session.worker().users().at("default")->settings.needs_password) {
    return resp::error(
        "ERR AUTH <password> called without any password configured for the default user. Are you sure your "
        "configuration is correct?");
  }
  const std::string_view user = call.words.size() == 3 ? call.words[1] : "default";
  return users::log_in(session, user, call.words.back()) ? resp::ok() : resp::error(wrong_password);
}

/// It waits for the commands before it, which may be tried again and must keep their user.
Reply auth(Session& session, Call call) { co_return log_in(session, call); }

/// Applies HELLO's words, and gives the error if there is one.
std::string greet(Session& session, resp::Words words) {
  resp::Protocol protocol = session.protocol;
  if (words.size() > 1) {
    const auto version = resp::to_integer(words[1]);
    if (!version) return "ERR Protocol version is not an integer or out of range";
    if (*version != 2 && *version != 3) return "NOPROTO unsupported protocol version";
    protocol = static_cast<resp::Protocol>(*version);
  }
  std::optional<std::string_view> name;
  for (std::size_t i = 2; i < words.size(); ++i) {
    if (resp::is(words[i], "auth") && i + 2 < words.size()) {
      if (!users::log_in(session, words[i + 1], words[i + 2])) return std::string{wrong_password};
      i += 2;
    } else if (resp::is(words[i], "setname") && i + 1 < words.size()) {
      name = words[++i];
    } else {
      return "ERR Syntax error in HELLO option '" + std::string{words[i]} + "'";
    }
  }
  if (!session.client.authenticated) {
    return "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO AUTH "
           "<user> "
           "<pass> option can be used to authenticate the client and select the RESP protocol version at the "
           "same time";
  }
  if (const std::string_view error = name ? set_name(session, *name) : ""; !error.empty())
    return std::string{error};
  session.protocol = protocol;
  return {};
}

Reply hello(Session& session, Call call) {
  if (const std::string error = greet(session, call.words); !error.empty()) co_return resp::error(error);
  std::string_view version = session.worker().knowledge().redis_version;
  if (version.empty()) version = "7.0.0";  // No node has answered yet; keyfan accepts none that is older.
  resp::Writer reply{session.protocol};
  reply.map(7).bulk("server").bulk("redis").bulk("version").bulk(version);
  reply.bulk("proto").integer(static_cast<int>(session.protocol)).bulk("id").integer(session.id());
  reply.bulk("mode").bulk(mode_name(session)).bulk("role").bulk("master");
  co_return reply.bulk("modules").array(0).take();
}

Reply reset(Session& session, Call call) {
  if (call.words.size() != 1) co_return resp::error(resp::wrong_arity("reset"));
  session.reset();
  co_return "+RESET\r\n";
}

constexpr std::array table{
    Local{.name = "auth", .run = auth, .offline = true},
    Local{.name = "echo", .answer = echo},
    Local{.name = "hello", .run = hello, .offline = true},
    Local{.name = "ping", .answer = ping, .offline = true},
    Local{.name = "quit", .answer = quit, .offline = true},
    Local{.name = "reset", .run = reset, .offline = true},
};

}  // namespace

std::span<const Local> connection_commands() { return table; }

}  // namespace keyfan::server
