#include <array>

#include "cluster/lone_command.hpp"
#include "cluster/primaries.hpp"
#include "resp/framer.hpp"
#include "session/scripts/libraries.hpp"
#include "session/scripts/runs.hpp"
#include "session/scripts/texts.hpp"
#include "session/session.hpp"
#include "session/users/user.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using cluster::Command;
using Replies = std::vector<resp::Frame>;

/// On a connection of its own: while a script runs, the shared ones wait behind it.
Reply aside(Worker& worker, config::Address node, Call call) {
  config::ClusterSettings settings = worker.shared().settings.cluster;
  // A node reads nothing until a script has run for `busy-reply-threshold`, 5 s by default.
  settings.timeout += std::chrono::seconds{5};
  const Command command = Command::on_node(node, call.words);
  auto reply =
      co_await io::attempt(cluster::send_alone(worker.loop(), node, call.protocol, settings, command));
  if (reply) co_return std::move(*reply);
  co_return resp::error(io::unknown_outcome("node " + node.text() + ": " + reply.failure.message));
}

io::Task<Replies> aside_on_each(Worker& worker, const std::vector<config::Address>& nodes, const Call& call) {
  std::vector<Reply> exchanges;
  exchanges.reserve(nodes.size());
  for (const config::Address& node : nodes) exchanges.push_back(aside(worker, node, call));
  return io::all(std::move(exchanges));
}

Reply on_one(Session& session, const config::Address& node, const Call& call) {
  Command command = Command::on_node(node, call.words);
  return cluster::frame(session.worker().router(), std::move(command.speaking(call.protocol)));
}

Reply on_all(Session& session, Call call) {
  const Replies replies = co_await cluster::on_primaries(session.worker().router(), call.words);
  co_return cluster::all_or_error(replies);
}

Reply kill(Session& session, Call call) {
  const auto nodes = co_await cluster::known_primaries(session.worker().router());
  const Replies replies = co_await aside_on_each(session.worker(), nodes, call);
  const auto news = [](const resp::Frame& reply) {
    return reply.starts_with("-NOTBUSY ") ? 0 : resp::is_error(reply) ? 1 : 2;
  };
  co_return *std::ranges::max_element(replies, {}, news);
}

Reply script_load(Session& session, Call call) {
  const Replies replies = co_await cluster::on_primaries(session.worker().router(), call.words);
  // A node that is away now gets the script when it is first called there.
  const auto loaded = std::ranges::find_if_not(replies, resp::is_error);
  if (loaded == replies.end()) co_return replies.front();
  co_await scripts::keep_text(session.worker(), call.words[2], scripts::Book::Source::loaded);
  co_return *loaded;
}

Reply script_exists(Session& session, Call call) {
  const auto found = co_await scripts::usable(session.worker(), call.words.subspan(2));
  resp::Writer reply;
  reply.array(found.size());
  for (const bool exists : found) reply.integer(exists ? 1 : 0);
  co_return reply.take();
}

Reply script_flush(Session& session, Call call) {
  const bool is_valid =
      call.words.size() == 2 ||
      (call.words.size() == 3 && (resp::is(call.words[2], "sync") || resp::is(call.words[2], "async")));
  if (is_valid) co_await scripts::drop_texts(session.worker());
  co_return co_await on_all(session, call);
}

/// LOAD and RESTORE. One node judges first, so that another cannot accept a library whose name is taken.
Reply function_add(Session& session, Call call) {
  cluster::Sender& sender = session.worker().router();
  auto nodes = co_await scripts::best_stocked_first(sender);
  std::vector<std::string_view> words{call.words.begin(), call.words.end()};
  const bool is_load = resp::is(words[1], "load");
  // Without its prelude, a library could pose as another's twin.
  const bool is_limited = session.client.user->is_limited();
  if (is_limited && !is_load)
    co_return resp::error("NOPERM keyfan restores functions only for a user without limits");
  std::string behind_prelude;
  std::optional<resp::Frame> accepted;
  if (is_limited) {
    words.back() = behind_prelude = scripts::with_prelude(words.back());
    accepted = co_await cluster::frame(sender, Command::on_node(nodes.front(), words));
  } else if (is_load && scripts::functions_need_prelude(session.worker())) {
    const bool is_sound = co_await scripts::is_sound(sender, nodes.front(), words.back());
    words.back() = behind_prelude = scripts::with_prelude(words.back());
    if (is_sound) accepted = co_await cluster::frame(sender, Command::on_node(nodes.front(), words));
    if (accepted && resp::is_error(*accepted) && !resp::fault_of(*accepted).may_have_run()) accepted.reset();
  }
  if (!accepted) {
    words.back() = call.words.back();
    accepted = co_await on_one(session, nodes.front(), call);
  }
  resp::Frame& verdict = *accepted;
  if (resp::is_error(verdict)) {
    // A function that exists already may be met by its twin first.
    const std::string prefix = scripts::twin_of("");
    if (const std::size_t at = verdict.find(prefix); at != std::string::npos && !is_load)
      verdict.erase(at, prefix.size());
    co_return verdict;
  }
  nodes.erase(nodes.begin());
  // A call may have copied the library to another node by now.
  if (is_load) {
    words.insert(words.begin() + 2, "REPLACE");
  } else if (words.size() == 3 || resp::is(words[3], "append")) {
    words.resize(3);
    words.emplace_back("REPLACE");
  }
  Replies replies = co_await cluster::on_nodes(sender, std::move(nodes), words);
  replies.push_back(verdict);
  co_return cluster::all_or_error(replies);
}

Reply function_delete(Session& session, Call call) {
  constexpr std::string_view not_found = "-ERR Library not found\r\n";
  Replies replies = co_await cluster::on_primaries(session.worker().router(), call.words);
  std::erase(replies, not_found);
  co_return replies.empty() ? resp::Frame{not_found} : cluster::all_or_error(replies);
}

Reply function_read(Session& session, Call call) {
  const auto nodes = co_await scripts::best_stocked_first(session.worker().router());
  co_return co_await on_one(session, nodes.front(), call);
}

Reply function_list(Session& session, Call call) {
  const resp::Frame libraries = co_await function_read(session, call);
  co_return scripts::without_preludes(libraries);
}

/// Of a node on which a function runs, if there is one.
Reply function_stats(Session& session, Call call) {
  const auto nodes = co_await cluster::known_primaries(session.worker().router());
  const Replies replies = co_await aside_on_each(session.worker(), nodes, call);
  const auto news = [](const resp::Frame& reply) {
    if (resp::is_error(reply)) return std::pair{false, std::int64_t{-1}};
    const auto fields = resp::elements(reply);
    const auto engines = resp::elements(fields[3]);
    const auto libraries = resp::to_integer(resp::payload(resp::elements(engines[1])[1]));
    return std::pair{!resp::is_null(fields[1]), libraries.value_or(0)};
  };
  const auto chosen = std::ranges::max_element(replies, {}, news);
  resp::Frame stats = *chosen;
  // A busy node would list nothing.
  if (resp::is_error(stats) || news(stats).first) co_return stats;
  Command list = Command::on_node(nodes[chosen - replies.begin()], "FUNCTION", "LIST");
  const resp::Frame libraries = co_await cluster::frame(session.worker().router(), std::move(list));
  const std::string_view count = resp::elements(resp::elements(resp::elements(stats)[3])[1])[3];
  const std::int64_t own = resp::to_integer(resp::payload(count)).value_or(0) - scripts::twins_in(libraries);
  co_return stats.replace(count.data() - stats.data(), count.size(), resp::integer(own));
}

constexpr std::array table{
    Local{.name = "function|delete", .run = function_delete},
    Local{.name = "function|dump", .run = function_read},
    Local{.name = "function|flush", .run = on_all},
    Local{.name = "function|kill", .run = kill},
    Local{.name = "function|list", .run = function_list},
    Local{.name = "function|load", .run = function_add},
    Local{.name = "function|restore", .run = function_add},
    Local{.name = "function|stats", .run = function_stats},
    Local{.name = "script|exists", .run = script_exists},
    Local{.name = "script|flush", .run = script_flush},
    Local{.name = "script|kill", .run = kill},
    Local{.name = "script|load", .run = script_load},
};

}  // namespace

std::span<const Local> script_commands() { return table; }

}  // namespace keyfan::server
