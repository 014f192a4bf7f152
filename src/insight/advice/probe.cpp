#include "insight/advice/probe.hpp"

#include <algorithm>
#include <utility>

#include "cluster/info.hpp"

namespace keyfan::advice {
namespace {

using cluster::Command;

/// A big string is judged by this many pieces, evenly spaced.
constexpr std::uint64_t pieces = 4;
constexpr std::uint64_t piece_size = 256;

/// Whether an error only says that one key has moved, changed or is not this user's to read, or that MEMORY
/// is forbidden, as on some managed clusters.
bool is_bearable(std::string_view error) {
  const auto has = [&](std::string_view text) { return error.find(text) != std::string_view::npos; };
  if (error.starts_with("NOPERM ")) return has(" to access ") || has("'memory");
  return error.starts_with("MOVED ") || error.starts_with("ASK ") || error.starts_with("WRONGTYPE ") ||
         error.starts_with("ERR unknown command 'MEMORY'");
}

std::string type_in(const resp::Value& reply) { return reply.is_error() ? "" : reply.text; }

}  // namespace

std::string_view length_command(std::string_view type) {
  if (type == "string") return "STRLEN";
  if (type == "hash") return "HLEN";
  if (type == "set") return "SCARD";
  if (type == "zset") return "ZCARD";
  if (type == "list") return "LLEN";
  return type == "stream" ? "XLEN" : "";
}

io::Task<std::vector<resp::Value>> Probe::ask(std::vector<Command> commands) const {
  // The connection may be a new one.
  if (is_replica_ && !commands.empty()) commands[0].after(Command::on_node(*node_, "READONLY"));
  std::vector<resp::Value> replies = co_await cluster::try_all(sender_, std::move(commands));
  for (const resp::Value& reply : replies) {
    if (reply.is_error() && !is_bearable(reply.text)) co_await io::fail(reply.text);
  }
  co_return std::move(replies);
}

io::Task<std::vector<std::string>> Probe::types(std::vector<std::string> names) const {
  std::vector<Command> commands;
  commands.reserve(names.size());
  for (const std::string& name : names) commands.push_back(about(name, "TYPE", name));
  const std::vector<resp::Value> replies = co_await ask(std::move(commands));
  std::vector<std::string> found(replies.size());
  std::ranges::transform(replies, found.begin(), type_in);
  co_return std::move(found);
}

io::Task<std::vector<Key>> Probe::weigh(std::vector<std::string> names, unsigned samples) const {
  std::vector<Command> commands;
  for (const std::string& name : names) {
    commands.push_back(about(name, "TYPE", name));
    commands.push_back(about(name, "MEMORY", "USAGE", name, "SAMPLES", samples));
  }
  const std::vector<resp::Value> replies = co_await ask(std::move(commands));
  std::vector<Key> keys(names.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    keys[i] = {std::move(names[i]), type_in(replies[2 * i]),
               static_cast<std::uint64_t>(replies[2 * i + 1].integer)};
  }
  co_return std::move(keys);
}

io::Task<std::vector<Key>> Probe::sizes(std::vector<std::string> names, unsigned samples) const {
  std::vector<Key> keys = co_await weigh(std::move(names), samples);
  std::vector<Command> commands;
  for (const Key& key : keys) {
    if (const auto length = length_command(key.type); !length.empty())
      commands.push_back(about(key.name, length, key.name));
  }
  const std::vector<resp::Value> replies = co_await ask(std::move(commands));
  std::size_t next = 0;
  for (Key& key : keys) {
    if (!length_command(key.type).empty()) key.length = replies[next++].integer;
  }
  co_return std::move(keys);
}

io::Task<std::vector<Key>> Probe::measure(std::vector<std::string> names, const Census& census) const {
  std::vector<Key> keys = co_await weigh(std::move(names), 5);
  std::vector<Command> commands;
  std::vector<Key*> asked;
  for (Key& key : keys) {
    const std::string_view length = length_command(key.type);
    if (length.empty() || !(key.may_be_big() || (key.type == "string" && census.would_sample(key.name))))
      continue;
    asked.push_back(&key);
    commands.push_back(about(key.name, length, key.name));
    commands.push_back(about(key.name, "PTTL", key.name));
  }

  std::vector<resp::Value> replies = co_await ask(std::exchange(commands, {}));
  std::vector<Key*> strings;
  for (std::size_t i = 0; i < asked.size(); ++i) {
    Key& key = *asked[i];
    key.length = replies[2 * i].integer;
    key.expires = replies[2 * i + 1].integer != -1;
    if (key.type != "string" || !key.is_big()) continue;
    strings.push_back(&key);
    for (std::uint64_t piece = 0; piece < pieces; ++piece) {
      const std::uint64_t start = key.length * (2 * piece + 1) / (2 * pieces);
      commands.push_back(about(key.name, "GETRANGE", key.name, start, start + piece_size - 1));
    }
  }

  replies = co_await ask(std::move(commands));
  for (std::size_t i = 0; i < strings.size(); ++i) {
    std::string bytes;
    for (std::size_t piece = 0; piece < pieces; ++piece) bytes += replies[i * pieces + piece].text;
    strings[i]->is_bitmap = looks_like_bitmap(bytes);
  }
  co_return std::move(keys);
}

io::Task<std::optional<config::Address>> readable_replica(cluster::Sender& sender, cluster::Primary primary) {
  for (const config::Address& replica : primary.replicas) {
    Command question = Command::on_node(replica, "INFO", "replication");
    question.after(Command::on_node(replica, "READONLY")).impatient();
    const resp::Value info = co_await cluster::try_call(sender, std::move(question));
    if (cluster::info_field(info.text, "master_link_status") == "up") co_return replica;
  }
  co_return std::nullopt;
}

}  // namespace keyfan::advice
