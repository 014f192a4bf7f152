// CLIENT, about the proxy's own clients.

#include <array>
#include <set>

#include "session/commands/common.hpp"
#include "session/pubsub/subscriber.hpp"
#include "session/session.hpp"
#include "session/tracking/tracking.hpp"
#include "session/transactions/transaction.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

constexpr std::size_t longest_label = 16384;

bool is_printable(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= '!' && c <= '~'; });
}

Client::Labels& labels_of(Session& session) {
  if (!session.client.labels) session.client.labels = std::make_unique<Client::Labels>();
  return *session.client.labels;
}

/// Which clients LIST and KILL are about.
struct Filter {
  enum class Type : std::uint8_t { any, normal, pubsub, replication };

  /// False if Redis has no such type.
  bool set_type(std::string_view name) {
    type = resp::is(name, "normal")   ? Type::normal
           : resp::is(name, "pubsub") ? Type::pubsub
                                      : Type::replication;
    return type != Type::replication || resp::is(name, "master") || resp::is(name, "replica") ||
           resp::is(name, "slave");
  }
  [[nodiscard]] bool matches(Session& session) const {
    const Type own = session.subscription_count() > 0 ? Type::pubsub : Type::normal;
    return (type == Type::any || type == own) && (ids.empty() || ids.contains(session.id())) &&
           (!user || *user == session.client.user->settings.name) &&
           (!address || *address == session.channel().peer_address()) &&
           (!local_address || *local_address == session.channel().local_address());
  }

  Type type = Type::any;
  std::set<std::int64_t> ids;
  std::optional<std::string_view> user;
  std::optional<std::string_view> address;
  std::optional<std::string_view> local_address;
  bool skips_self = true;
};

std::string unknown_type(std::string_view name) {
  return "ERR Unknown client type '" + std::string{name} + "'";
}

/// The error, if the words are amiss.
std::string read_kill_filter(resp::Words words, const users::Users& users, Filter& filter) {
  for (std::size_t i = 2; i < words.size(); i += 2) {
    if (i + 1 == words.size()) return std::string{resp::syntax_error};
    const std::string_view option = words[i];
    const std::string_view value = words[i + 1];
    if (resp::is(option, "id")) {
      const std::int64_t id = resp::to_integer(value).value_or(0);
      if (id < 1) return "ERR client-id should be greater than 0";
      filter.ids = {id};
    } else if (resp::is(option, "type")) {
      if (!filter.set_type(value)) return unknown_type(value);
    } else if (resp::is(option, "addr")) {
      filter.address = value;
    } else if (resp::is(option, "laddr")) {
      filter.local_address = value;
    } else if (resp::is(option, "user")) {
      if (!users.contains(value)) return "ERR No such user '" + std::string{value} + "'";
      filter.user = value;
    } else if (resp::is(option, "skipme") && (resp::is(value, "yes") || resp::is(value, "no"))) {
      filter.skips_self = resp::is(value, "yes");
    } else {
      return std::string{resp::syntax_error};
    }
  }
  return {};
}

Reply kill(Session& session, Call call) {
  const bool by_address_alone = call.words.size() == 3;
  Filter filter;
  if (by_address_alone) {
    filter.address = call.words[2];
    filter.skips_self = false;
  } else if (const std::string error = read_kill_filter(call.words, session.worker().users(), filter);
             !error.empty()) {
    co_return resp::error(error);
  }
  const Visitor visit = [&filter, &session](Session& other, Tally& tally) {
    if (!filter.matches(other) || (&other == &session && filter.skips_self)) return;
    ++tally.count;
    if (&other == &session) return other.close_after_replies();
    other.kill();
  };
  const Tally killed = co_await visit_clients(session.worker(), visit);
  if (!by_address_alone) co_return resp::integer(killed.count);
  co_return killed.count > 0 ? resp::ok() : resp::error("ERR No such client");
}

Reply list(Session& session, Call call) {
  Filter filter;
  if (call.words.size() == 4 && resp::is(call.words[2], "type")) {
    if (!filter.set_type(call.words[3])) co_return resp::error(unknown_type(call.words[3]));
  } else if (call.words.size() > 3 && resp::is(call.words[2], "id")) {
    for (const std::string_view word : call.words.subspan(3)) {
      const auto id = resp::to_integer(word);
      if (!id) co_return resp::error("ERR Invalid client ID");
      filter.ids.insert(*id);
    }
  } else if (call.words.size() != 2) {
    co_return resp::error(resp::syntax_error);
  }
  const Visitor visit = [&filter](Session& other, Tally& tally) {
    if (filter.matches(other)) tally.lines += line_of(other);
  };
  const Tally found = co_await visit_clients(session.worker(), visit);
  co_return resp::Writer{call.protocol}.verbatim(found.lines).take();
}

Reply unblock(Session& session, Call call) {
  if (call.words.size() > 4) {
    co_return resp::error("ERR unknown subcommand or wrong number of arguments for '" +
                          std::string{call.words[1]} + "'. Try CLIENT HELP.");
  }
  const bool with_error = call.words.size() == 4 && resp::is(call.words[3], "error");
  if (call.words.size() == 4 && !with_error && !resp::is(call.words[3], "timeout"))
    co_return resp::error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
  const auto id = resp::to_integer(call.words[2]);
  if (!id) co_return resp::error(resp::not_an_integer);
  const Visitor visit = [id, with_error](Session& other, Tally& tally) {
    if (other.id() != id) return;
    if (other.client.wait == Client::Wait::waiting) {
      other.client.wait = with_error ? Client::Wait::unblocked_with_error : Client::Wait::unblocked;
      ++tally.count;
    } else if (other.unblock(with_error)) {
      ++tally.count;
    }
  };
  const Tally unblocked = co_await visit_clients(session.worker(), visit);
  co_return resp::integer(unblocked.count);
}

resp::Frame own_id(Session& session, const Call& /*call*/) { return resp::integer(session.id()); }

resp::Frame own_info(Session& session, const Call& call) {
  return resp::Writer{call.protocol}.verbatim(line_of(session)).take();
}

resp::Frame getname(Session& session, const Call& call) {
  const auto& labels = session.client.labels;
  return labels && !labels->name.empty() ? resp::bulk(labels->name) : resp::null(call.protocol);
}

resp::Frame setname(Session& session, const Call& call) {
  if (call.words.size() != 3) return resp::error(resp::wrong_arity("client|setname"));
  const std::string_view error = set_name(session, call.words[2]);
  return error.empty() ? resp::ok() : resp::error(error);
}

resp::Frame setinfo(Session& session, const Call& call) {
  if (call.words.size() != 4) return resp::error(resp::wrong_arity("client|setinfo"));
  const std::string attribute{call.words[2]};
  const bool is_name = resp::is(attribute, "lib-name");
  if (!is_name && !resp::is(attribute, "lib-ver"))
    return resp::error("ERR Unrecognized option '" + attribute + "'");
  if (!is_printable(call.words[3]))
    return resp::error("ERR " + attribute + " cannot contain spaces, newlines or special characters.");
  if (call.words[3].size() > longest_label) return resp::error("ERR " + attribute + " is longer than 16 KiB");
  (is_name ? labels_of(session).library : labels_of(session).library_version) = call.words[3];
  return resp::ok();
}

/// keyfan evicts no client, so either choice holds.
resp::Frame no_evict(Session& /*session*/, const Call& call) {
  const bool known = resp::is(call.words[2], "on") || resp::is(call.words[2], "off");
  return known ? resp::ok() : resp::error(resp::syntax_error);
}

/// A client offers to follow redirects, which keyfan never sends. Valkey ignores what it does not know.
resp::Frame capa(Session& /*session*/, const Call& /*call*/) { return resp::ok(); }

resp::Frame help(Session& /*session*/, const Call& /*call*/) {
  constexpr std::array lines{
      "CLIENT <subcommand> [<arg> ...], about the clients of this keyfan process. Subcommands are:",
      "ID | INFO | GETNAME | GETREDIR | TRACKINGINFO",
      "SETNAME <name>",
      "SETINFO (LIB-NAME|LIB-VER) <value>",
      "LIST [TYPE <type> | ID <id> ...]",
      "KILL <ip:port>",
      "KILL (ID|TYPE|ADDR|LADDR|USER|SKIPME) <value> ...",
      "UNBLOCK <id> [TIMEOUT|ERROR]",
      "TRACKING (ON|OFF) [REDIRECT <id>] [BCAST] [PREFIX <prefix> ...] [OPTIN] [OPTOUT] [NOLOOP]",
      "CACHING (YES|NO)",
      "NO-EVICT (ON|OFF)",
      "HELP",
  };
  resp::Writer reply;
  reply.array(lines.size());
  for (const char* line : lines) reply.status(line);
  return reply.take();
}

constexpr std::array table{
    Local{.name = "client|capa", .answer = capa},
    Local{.name = "client|getname", .answer = getname},
    Local{.name = "client|help", .answer = help},
    Local{.name = "client|id", .answer = own_id, .offline = true},
    Local{.name = "client|info", .answer = own_info},
    Local{.name = "client|kill", .run = kill},
    Local{.name = "client|list", .run = list},
    Local{.name = "client|no-evict", .answer = no_evict},
    Local{.name = "client|setinfo", .answer = setinfo, .offline = true},
    Local{.name = "client|setname", .answer = setname, .offline = true},
    Local{.name = "client|unblock", .run = unblock},
};

}  // namespace

std::string line_of(Session& session) {
  static const Client::Labels none;
  const Client& client = session.client;
  const Client::Labels& labels = client.labels ? *client.labels : none;
  const auto since = [now = session.worker().loop().now()](io::Instant then) {
    return std::to_string(std::chrono::duration_cast<std::chrono::seconds>(now - then).count());
  };
  const auto subscribed = [&session](Topic::Kind kind) {
    return std::to_string(session.subscriber ? session.subscriber->count(kind) : 0);
  };
  std::string flags;
  if (session.monitor) flags += 'O';
  if (session.subscription_count() > 0) flags += 'P';
  if (session.in_transaction()) flags += 'x';
  if (is_waiting(session)) flags += 'b';
  const tracking::Tracking* tracking = session.tracking.get();
  if (tracking != nullptr)
    flags += std::string{"t"} + (tracking->is_redirect_broken ? "R" : "") +
             (tracking->options.broadcasts ? "B" : "");
  io::Channel& channel = session.channel();
  return "id=" + std::to_string(session.id()) + " addr=" + channel.peer_address() +
         " laddr=" + channel.local_address() + " fd=-1 name=" + labels.name +
         " age=" + since(client.connected) + " idle=" + since(client.active) +
         " flags=" + (flags.empty() ? "N" : flags) + " db=" + std::to_string(session.database) +
         " sub=" + subscribed(Topic::Kind::channel) + " psub=" + subscribed(Topic::Kind::pattern) +
         " ssub=" + subscribed(Topic::Kind::shard) +
         " multi=" + (session.in_transaction() ? std::to_string(session.transaction->queue.size()) : "-1") +
         " qbuf=" + std::to_string(channel.input().size()) +
         " qbuf-free=0 argv-mem=0 multi-mem=0 rbs=0 rbp=0 obl=0 oll=0 omem=" +
         std::to_string(channel.unsent()) +
         " tot-mem=" + std::to_string(channel.input().size() + channel.unsent()) +
         " events=r cmd=" + (client.last_command != nullptr ? client.last_command->name : "NULL") +
         " user=" + client.user->settings.name +
         " redir=" + std::to_string(tracking != nullptr ? tracking->options.redirect : -1) +
         " resp=" + std::to_string(static_cast<int>(session.protocol)) + " lib-name=" + labels.library +
         " lib-ver=" + labels.library_version + "\n";
}

std::string_view set_name(Session& session, std::string_view name) {
  if (!is_printable(name)) return "ERR Client names cannot contain spaces, newlines or special characters.";
  if (name.size() > longest_label) return "ERR Client names cannot be longer than 16 KiB";
  labels_of(session).name = name;
  return {};
}

std::span<const Local> client_commands() { return table; }

}  // namespace keyfan::server
