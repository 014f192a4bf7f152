// ACL, about keyfan's own users.

#include <array>

#include "config/users.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

resp::Frame whoami(Session& session, const Call& /*call*/) {
  return resp::bulk(session.client.user->settings.name);
}

resp::Frame list(Session& session, const Call& call) {
  resp::Writer out;
  out.array(session.worker().users().size());
  for (const auto& [name, user] : session.worker().users())
    out.bulk(call.spec->name == "acl|users" ? name : config::describe(user->settings));
  return out.take();
}

void write_selector(resp::Writer& out, const config::Selector& selector) {
  out.bulk("commands")
      .bulk(config::describe_commands(selector))
      .bulk("keys")
      .bulk(config::describe_keys(selector));
  out.bulk("channels").bulk(config::describe_channels(selector));
}

resp::Frame getuser(Session& session, const Call& call) {
  const auto found = session.worker().users().find(call.words[2]);
  if (found == session.worker().users().end()) return resp::null(call.protocol);
  const config::User& user = found->second->settings;
  resp::Writer out{call.protocol};
  out.map(user.databases.empty() ? 6 : 7)
      .bulk("flags")
      .set(user.needs_password ? 1 : 2)
      .bulk(user.is_on ? "on" : "off");
  if (!user.needs_password) out.bulk("nopass");
  out.bulk("passwords").array(user.hashes.size());
  for (const std::string& hash : user.hashes) out.bulk(hash);
  write_selector(out, user.selectors[0]);
  out.bulk("selectors").array(user.selectors.size() - 1);
  for (const config::Selector& selector : std::span{user.selectors}.subspan(1))
    write_selector(out.map(3), selector);
  if (!user.databases.empty()) out.bulk("databases").array(user.databases.size());
  for (const unsigned database : user.databases) out.integer(database);
  return out.take();
}

resp::Frame log(Session& session, const Call& call) {
  users::DenialLog& denials = session.worker().shared().denials;
  if (call.words.size() > 3)
    return resp::error("ERR unknown subcommand or wrong number of arguments for 'LOG'. Try ACL HELP.");
  if (call.words.size() == 3 && resp::is(call.words[2], "reset")) {
    denials.reset();
    return resp::ok();
  }
  const auto count = call.words.size() == 3 ? resp::to_integer(call.words[2]) : 10;
  return count ? denials.latest(std::max<std::int64_t>(*count, 0), call.protocol)
               : resp::error(resp::not_an_integer);
}

constexpr std::array table{
    Local{.name = "acl|getuser", .answer = getuser}, Local{.name = "acl|list", .answer = list},
    Local{.name = "acl|log", .answer = log},         Local{.name = "acl|users", .answer = list},
    Local{.name = "acl|whoami", .answer = whoami},
};

}  // namespace

std::span<const Local> acl_commands() { return table; }

}  // namespace keyfan::server
