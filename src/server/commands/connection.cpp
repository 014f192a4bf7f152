#include <array>

#include "server/session.hpp"
#include "server/worker.hpp"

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

resp::Frame select(Session& /*session*/, const Call& call) {
  const auto index = resp::to_integer(call.words[1]);
  if (!index) return resp::error(resp::not_an_integer);
  return *index == 0 ? resp::ok() : resp::error("ERR DB index is out of range");
}

Reply hello(Session& session, Call call) {
  if (call.words.size() > 1) {
    const auto version = resp::to_integer(call.words[1]);
    if (!version) co_return resp::error("ERR Protocol version is not an integer or out of range");
    if (*version != 2 && *version != 3) co_return resp::error("NOPROTO unsupported protocol version");
    if (call.words.size() > 2) co_return resp::error("ERR keyfan does not serve the options of HELLO");
    session.protocol = static_cast<resp::Protocol>(*version);
  }
  resp::Writer reply{session.protocol};
  reply.map(7).bulk("server").bulk("redis").bulk("version").bulk(session.worker().knowledge().redis_version);
  reply.bulk("proto").integer(static_cast<int>(session.protocol)).bulk("id").integer(session.id());
  co_return reply.bulk("mode").bulk("standalone").bulk("role").bulk("master").bulk("modules").array(0).take();
}

constexpr std::array table{
    Local{.name = "echo", .answer = echo},
    Local{.name = "hello", .run = hello},
    Local{.name = "ping", .answer = ping, .offline = true},
    Local{.name = "quit", .answer = quit, .offline = true},
    Local{.name = "select", .answer = select},
};

}  // namespace

std::span<const Local> connection_commands() { return table; }

}  // namespace keyfan::server
