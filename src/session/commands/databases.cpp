// Commands that name a database. keyfan answers as a Redis with one does, since a node may have more, and
// would put keys where no client can reach them.

#include <array>
#include <utility>

#include "engine/dialect.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

constexpr std::string_view out_of_range = "ERR DB index is out of range";

bool poses_as_cluster(Session& session) {
  return session.worker().shared().settings.mode == config::Mode::cluster;
}

resp::Frame not_in_cluster(std::string_view name) {
  return resp::error("ERR " + std::string{name} + " is not allowed in cluster mode");
}

std::optional<std::int64_t> index_in(std::string_view word) {
  const auto index = resp::to_integer(word);
  return index && std::in_range<std::int32_t>(*index) ? index : std::nullopt;
}

resp::Frame select(Session& session, const Call& call) {
  if (call.words.size() != 2) return resp::error(resp::wrong_arity("select"));
  const auto index = resp::to_integer(call.words[1]);
  if (!index) return resp::error(resp::not_an_integer);
  if (*index == 0) return resp::ok();
  return poses_as_cluster(session) ? not_in_cluster("SELECT") : resp::error(out_of_range);
}

resp::Frame move(Session& session, const Call& call) {
  if (poses_as_cluster(session)) return not_in_cluster("MOVE");
  const auto index = resp::to_integer(call.words[2]);
  if (!index) return resp::error(resp::not_an_integer);
  return resp::error(*index == 0 ? "ERR source and destination objects are the same" : out_of_range);
}

resp::Frame swapdb(Session& session, const Call& call) {
  if (poses_as_cluster(session)) return not_in_cluster("SWAPDB");
  const auto first = index_in(call.words[1]);
  const auto second = index_in(call.words[2]);
  if (!first) return resp::error("ERR invalid first DB index");
  if (!second) return resp::error("ERR invalid second DB index");
  return *first == 0 && *second == 0 ? resp::ok() : resp::error(out_of_range);
}

/// Where an earlier option is amiss, Redis says so and copies nothing.
bool copies_elsewhere(const Call& call) {
  for (std::size_t at = 3; at + 1 < call.words.size(); ++at) {
    if (is_option(call.words[at], "replace")) continue;
    if (!is_option(call.words[at], "db")) break;
    const auto index = index_in(call.words[++at]);
    if (index != 0) return index.has_value();
  }
  return false;
}

resp::Frame copy(Session& /*session*/, const Call& /*call*/) { return resp::error(out_of_range); }

constexpr std::array table{
    Local{.name = "copy", .answer = copy, .takes = copies_elsewhere},
    Local{.name = "move", .answer = move},
    Local{.name = "select", .answer = select, .offline = true},
    Local{.name = "swapdb", .answer = swapdb},
};

}  // namespace

std::span<const Local> database_commands() { return table; }

}  // namespace keyfan::server
