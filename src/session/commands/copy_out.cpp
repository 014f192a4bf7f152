// MIGRATE, as the way out of keyfan. Nothing could remove a key only if it is unchanged since its DUMP, so it
// only copies.

#include <array>
#include "cluster/lone_command.hpp"
#include "resp/framer.hpp"
#include "rules/database.hpp"
#include "session/commands/common.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using cluster::Command;

struct Target {
  /// Gives the error, if there is one.
  std::string_view read(resp::Words words) {
    bool copies = false;
    for (std::size_t at = 6; at < words.size(); ++at) {
      const std::size_t left = words.size() - at - 1;
      if (resp::is(words[at], "keys")) {
        if (!words[3].empty())
          return "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string";
        break;
      }
      if (resp::is(words[at], "copy") || resp::is(words[at], "replace")) {
        (resp::is(words[at], "copy") ? copies : replaces) = true;
      } else if (resp::is(words[at], "auth") && left >= 1) {
        login.password = words[++at];
      } else if (resp::is(words[at], "auth2") && left >= 2) {
        login.username = words[++at];
        login.password = words[++at];
      } else {
        return resp::syntax_error;
      }
    }
    const auto port = resp::to_number<std::uint16_t>(words[2]);
    const auto timeout = resp::to_number<std::int32_t>(words[5]);
    if (!port || !timeout || !resp::to_integer(words[4])) return resp::not_an_integer;
    address = {std::string{words[1]}, *port};
    login.timeout = std::chrono::milliseconds{*timeout > 0 ? *timeout : 1000};
    return copies ? "" : "ERR keyfan refuses MIGRATE without COPY: delete the keys once they have arrived";
  }

  config::Address address;
  config::ClusterSettings login;
  bool replaces = false;
};

/// Nothing if the key does not exist.
io::Task<std::optional<Command>> restoring(Engine& engine, unsigned database, std::string_view key,
                                           bool replaces) {
  std::vector<std::string> words{"DUMP", stored_name(database, key)};
  const resp::Frame value = co_await engine.execute(words);
  words[0] = "PTTL";
  const resp::Frame life = co_await engine.execute(words);
  const resp::Frame& worse = resp::is_error(value) ? value : life;
  if (resp::is_error(worse)) co_await io::fail(std::string{resp::payload(worse)});
  const std::int64_t ttl = resp::to_integer(resp::payload(life)).value_or(-2);
  if (resp::is_null(value) || ttl == -2 || ttl == 0) co_return std::nullopt;
  Command restore{cluster::Slot{}, "RESTORE", key, std::max<std::int64_t>(ttl, 0), resp::payload(value)};
  if (replaces) restore.add("REPLACE");
  co_return std::move(restore);
}

}  // namespace

Reply copy_out(Session& session, Call call) {
  Target target;
  if (const std::string_view error = target.read(call.words); !error.empty()) co_return resp::error(error);
  Worker& worker = session.worker();
  std::vector<io::Task<std::optional<Command>>> reads;
  reads.reserve(call.keys.size());
  for (const cluster::KeyPosition& key : call.keys)
    reads.push_back(restoring(worker.engine(), session.database, call.words[key.word], target.replaces));
  std::vector<std::optional<Command>> restores = co_await io::all(std::move(reads));
  std::erase(restores, std::nullopt);
  if (restores.empty()) co_return "+NOKEY\r\n";

  // The keys must not go to database 0 of a server that lacks the one asked for.
  const Command select{cluster::Slot{}, "SELECT", call.words[4]};
  Command all{cluster::Slot{}, "PING"};
  all.after(select);
  for (const std::optional<Command>& restore : restores) all.after(restore.value_or(select));
  const std::array<const Command*, 2> steps{&select, &all};
  for (const Command* step : steps) {
    auto reply = co_await io::attempt(
        cluster::send_alone(worker.loop(), target.address, resp::Protocol::resp2, target.login, *step));
    if (!reply)
      co_return resp::error("IOERR error or timeout talking to the target instance: " +
                            reply.failure.message);
    if (resp::is_error(*reply))
      co_return resp::error("ERR Target instance replied with error: " + std::string{resp::payload(*reply)});
  }
  co_return resp::ok();
}

}  // namespace keyfan::server
