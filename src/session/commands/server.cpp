// Commands about the server rather than its keys.

#include <array>

#include "cluster/info.hpp"
#include "config/glob.hpp"
#include "config/words.hpp"
#include "io/log.hpp"
#include "resp/framer.hpp"
#include "rules/database.hpp"
#include "session/commands/common.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using config::lower_case;
using Parameters = std::map<std::string, std::string>;

/// The parameters in which keyfan differs from its nodes.
Parameters own_parameters(const config::Settings& settings) {
  return {{"bind", settings.listen.host},
          {"cluster-enabled", settings.mode == config::Mode::cluster ? "yes" : "no"},
          {"databases", std::to_string(settings.mode == config::Mode::cluster ? 1 : settings.databases)},
          {"maxclients", std::to_string(settings.max_clients)},
          {"port", std::to_string(settings.listen.port)},
          {"timeout", "0"}};
}

/// Secrets, and how a node is reached or joined to others. Globs, so that those of modules and of newer
/// servers are covered too.
bool is_private(std::string_view name) {
  constexpr std::array<std::string_view, 15> globs{
      "*pass*", "*auth*",    "*secret*",    "*token*",   "*user",   "tls-*",        "cluster-*",     "acl*",
      "bind*",  "replicaof", "unixsocket*", "*-api-key", "slaveof", "*-announce-*", "protected-mode"};
  return std::ranges::any_of(globs, [&](std::string_view glob) { return config::glob_match(glob, name); });
}

Reply config_get(Session& session, Call call) {
  cluster::Sender& sender = session.worker().router();
  const resp::Frame frame = co_await cluster::ask_any_primary(sender, call.words, resp::Protocol::resp2);
  const resp::Value reply = resp::Value::parse(frame);
  Parameters own = own_parameters(session.worker().settings());
  if (reply.is_error()) {
    if (!reply.is_forbidden()) co_return frame;
    // The cluster forbids CONFIG, but INFO has the two parameters that libraries check.
    static constexpr std::array<std::string_view, 2> words{"INFO", "memory"};
    const resp::Frame memory = co_await cluster::ask_any_primary(sender, words, resp::Protocol::resp2);
    if (resp::is_error(memory)) co_return memory;
    own["maxmemory"] = cluster::info_field(memory, "maxmemory");
    own["maxmemory-policy"] = cluster::info_field(memory, "maxmemory_policy");
  }
  Parameters found;
  for (std::size_t i = 0; i + 1 < reply.items.size(); i += 2) {
    // A node spells a name as the client did.
    const std::string name = lower_case(reply[i].text);
    if (!is_private(name) && !own.contains(name)) found[reply[i].text] = reply[i + 1].text;
  }
  for (const std::string_view word : call.words.subspan(2)) {
    const std::string glob = lower_case(word);
    for (const auto& [name, value] : own) {
      if (config::glob_match(glob, name)) found[name] = value;
    }
  }
  resp::Writer writer{call.protocol};
  writer.map(found.size());
  for (const auto& [name, value] : found) writer.bulk(name).bulk(value);
  co_return writer.take();
}

Reply any_primary(Session& session, Call call) {
  return cluster::ask_any_primary(session.worker().router(), call.words, call.protocol);
}

/// Every primary's reply. Fails if any is an error, and says so if the others ran the command.
io::Task<std::vector<resp::Frame>> ask_every_primary(Session& session, Call call) {
  cluster::Sender& sender = session.worker().router();
  const std::vector<config::Address> nodes = co_await cluster::known_primaries(sender);
  std::vector<cluster::Command> commands;
  commands.reserve(nodes.size());
  for (const config::Address& node : nodes)
    commands.push_back(cluster::Command::on_node(node, call.words).speaking(call.protocol));
  std::vector<resp::Frame> replies = co_await cluster::frames(sender, std::move(commands));
  const auto failed = std::ranges::find_if(replies, resp::is_error);
  if (failed == replies.end()) co_return std::move(replies);
  std::string error{resp::payload(*failed)};
  const auto ran = std::ssize(replies) - std::ranges::count_if(replies, resp::is_error);
  if (ran > 0) {
    error = "ERR the command ran on " + std::to_string(ran) + " of " + std::to_string(nodes.size()) +
            " primaries; " + nodes[failed - replies.begin()].text() + " gave: " + error;
  } else if (std::ranges::count(replies, *failed) != std::ssize(replies)) {
    co_await io::took_effect();
  }
  co_await io::fail(error);
  co_return std::move(replies);
}

/// Counts are added up. Other replies that differ come as an array, one for each primary.
Reply every_primary(Session& session, Call call) {
  const std::vector<resp::Frame> replies = co_await ask_every_primary(session, call);
  if (replies[0].starts_with(':')) {
    std::int64_t total = 0;
    for (const resp::Frame& reply : replies) total += resp::Value::parse(reply).integer;
    co_return resp::integer(total);
  }
  if (std::ranges::count(replies, replies[0]) == std::ssize(replies)) co_return replies[0];
  resp::Writer each;
  each.array(replies.size());
  for (const resp::Frame& reply : replies) each.raw(reply);
  co_return each.take();
}

Reply lastsave(Session& session, Call call) {
  const std::vector<resp::Frame> replies = co_await ask_every_primary(session, call);
  co_return std::ranges::min(replies, {},
                             [](const resp::Frame& reply) { return resp::Value::parse(reply).integer; });
}

Reply config_set(Session& session, Call call) {
  const Parameters own = own_parameters(session.worker().settings());
  for (std::size_t i = 2; i < call.words.size(); i += 2) {
    const std::string name = lower_case(call.words[i]);
    if (!is_private(name) && !own.contains(name)) continue;
    co_return resp::error("ERR keyfan does not serve CONFIG SET " + io::quoted(name) +
                          ": it decides how a node is reached; set it on each node");
  }
  resp::Frame reply = co_await every_primary(session, call);
  co_await session.worker().shared().housekeeper->event_classes().refresh(session.worker().router());
  co_return std::move(reply);
}

/// Most of DEBUG can crash a node, put keys on the wrong one, or confuse a shared connection.
Reply debug(Session& session, Call call) {
  const std::string name = lower_case(call.words[1]);
  if (name == "object" && call.words.size() == 3 &&
      (session.database != 0 || !call.words[2].starts_with(parts::reserved_prefix))) {
    const std::string key = stored_name(session.database, call.words[2]);
    return cluster::frame(session.worker().router(),
                          cluster::Command{cluster::slot_of(key), call.words.first(2), key});
  }
  constexpr std::array<std::string_view, 13> served{"change-repl-id",
                                                    "dict-resizing",
                                                    "digest",
                                                    "help",
                                                    "htstats",
                                                    "loadaof",
                                                    "log",
                                                    "pause-cron",
                                                    "quicklist-packed-threshold",
                                                    "reload",
                                                    "set-active-expire",
                                                    "sleep",
                                                    "stringmatch-len"};
  if (std::ranges::find(served, name) != served.end()) return every_primary(session, call);
  return io::ready(resp::error("ERR keyfan does not serve DEBUG " + io::quoted(name) +
                               ": it is not known to be safe on every primary at once; send it to one node"));
}

resp::Frame role(Session& /*session*/, const Call& /*call*/) {
  return resp::Writer{}.array(3).bulk("master").integer(0).array(0).take();
}

constexpr std::array table{
    Local{.name = "acl|cat", .run = any_primary},
    Local{.name = "acl|genpass", .run = any_primary},
    Local{.name = "config|get", .run = config_get},
    Local{.name = "info", .run = info},
    Local{.name = "lastsave", .run = lastsave},
    Local{.name = "lolwut", .run = any_primary},
    Local{.name = "module|list", .run = any_primary},
    Local{.name = "role", .answer = role},
    Local{.name = "time", .run = any_primary},
    Local{.name = "wait", .run = wait},
    Local{.name = "waitaof", .run = wait},
};

constexpr std::array admin_table{
    Local{.name = "bgrewriteaof", .run = every_primary},
    Local{.name = "bgsave", .run = every_primary},
    Local{.name = "config|resetstat", .run = every_primary},
    Local{.name = "config|rewrite", .run = every_primary},
    Local{.name = "config|set", .run = config_set},
    Local{.name = "debug", .run = debug},
    Local{.name = "latency|reset", .run = every_primary},
    Local{.name = "memory|purge", .run = every_primary},
    Local{.name = "migrate", .run = copy_out},
    Local{.name = "save", .run = every_primary},
};

}  // namespace

const Local from_any_primary{.name = "command", .run = any_primary};

std::span<const Local> admin_commands() { return admin_table; }
std::span<const Local> server_commands() { return table; }

}  // namespace keyfan::server
