#include "session/users/access.hpp"

#include "config/users.hpp"
#include "session/commands/common.hpp"
#include "session/pubsub/subscriber.hpp"
#include "session/transactions/transaction.hpp"
#include "session/worker.hpp"

namespace keyfan::server::users {
namespace {

using Reason = Denial::Reason;

void record(Session& session, const Denial& denial, std::string_view context, std::string_view user) {
  constexpr std::array<std::string_view, 5> reasons{"command", "database", "key", "channel", "auth"};
  std::string client = line_of(session);
  client.pop_back();
  session.worker().shared().denials.add({reasons.at(static_cast<std::size_t>(denial.reason)), context,
                                         denial.object, std::string{user}, std::move(client)});
}

std::string_view context_of(const Session& session) { return session.queuing ? "multi" : "toplevel"; }

}  // namespace

void log_out(Session& session) {
  session.client.user = session.worker().users().at("default");
  const config::User& settings = session.client.user->settings;
  session.client.authenticated = settings.is_on && !settings.needs_password;
}

bool log_in(Session& session, std::string_view name, std::string_view password) {
  const auto found = session.worker().users().find(name);
  if (found == session.worker().users().end() || !config::has_password(found->second->settings, password)) {
    record(session, {Reason::auth, "AUTH"}, context_of(session), name);
    return false;
  }
  session.client.user = found->second;
  session.client.authenticated = true;
  return true;
}

std::optional<resp::Frame> deny(Session& session, const Call& call, unsigned database) {
  const User& user = *session.client.user;
  const std::optional<Denial> denial = user.denial(call, database, session.worker().databases());
  if (!denial) return std::nullopt;
  record(session, *denial, context_of(session), user.settings.name);
  if (denial->reason == Reason::key) return resp::error("NOPERM No permissions to access a key");
  if (denial->reason == Reason::channel) return resp::error("NOPERM No permissions to access a channel");
  const std::string what = denial->reason == Reason::database ? "use database " + denial->object
                                                              : "run the '" + denial->object + "' command";
  const std::string error = "NOPERM User " + user.settings.name + " has no permissions to " + what;
  return call.spec->name == "exec" ? refuse_exec(session, error) : resp::error(error);
}

void note_error(Session& session, std::string_view error) {
  if (!error.starts_with("ERR ACL failure in script: ")) return;
  const std::size_t start = error.find('\'') + 1;
  const std::size_t end = error.rfind("' ");
  if (end == std::string_view::npos || end < start) return;
  const std::string_view rest = error.substr(end + 2);
  const Reason reason = rest.starts_with("key")       ? Reason::key
                        : rest.starts_with("channel") ? Reason::channel
                                                      : Reason::command;
  record(session, {reason, std::string{error.substr(start, end - start)}}, "lua",
         session.client.user->settings.name);
}

bool follow_reload(Session& session) {
  const std::shared_ptr<const User> before = session.client.user;
  const auto found = session.worker().users().find(before->settings.name);
  if (found == session.worker().users().end()) return false;
  session.client.user = found->second;
  const User& user = *found->second;
  if (!user.settings.is_on) return !session.client.authenticated;
  if (user.settings.selectors == before->settings.selectors &&
      user.settings.databases == before->settings.databases)
    return true;

  // What it has queued, or waits for, was judged by the old rules.
  if (session.queuing && user.is_limited()) session.transaction->doomed = true;
  if (session.block != nullptr && user.is_limited()) return false;
  if (session.monitor && !user.may_administer("monitor")) return false;
  return !session.subscriber || session.subscriber->is_within(user);
}

}  // namespace keyfan::server::users
