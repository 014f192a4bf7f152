#include "session/commands/keyfan.hpp"

#include <algorithm>
#include <array>

#include "insight/advice/remedy.hpp"
#include "io/fan_out.hpp"
#include "io/log.hpp"
#include "rules/database.hpp"
#include "session/commands/rules.hpp"
#include "session/commands/slowlog.hpp"
#include "session/hot_keys.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

constexpr std::int64_t default_count = 10;

resp::Frame absorbed_rows(const Shared& shared, std::size_t count, resp::Protocol protocol) {
  std::vector<cache::autopilot::Absorbed> keys = absorption(shared).keys;
  keys.resize(std::min(keys.size(), count));
  resp::Writer out{protocol};
  out.array(keys.size());
  for (const auto& [key, command, way, account] : keys) {
    const Database* database = Database::of(key);
    out.array(6).bulk(Database::shown(key)).integer(static_cast<std::int64_t>(account.requests)).bulk(way);
    out.integer(static_cast<std::int64_t>(account.commands_saved()));
    out.integer(static_cast<std::int64_t>(account.bytes_saved()))
        .integer(database != nullptr ? database->number : 0);
  }
  return out.take();
}

resp::Frame rows(Session& session, const Call& call, hot::Measure measure) {
  bool only_absorbed = false;
  std::int64_t count = default_count;
  for (std::size_t i = 2; i < call.words.size(); ++i) {
    if (measure == hot::Measure::requests && resp::is(call.words[i], "bytes")) {
      measure = hot::Measure::bytes;
    } else if (measure != hot::Measure::size && resp::is(call.words[i], "absorbed")) {
      only_absorbed = true;
    } else if (resp::is(call.words[i], "count") && i + 1 < call.words.size()) {
      count = resp::to_integer(call.words[++i]).value_or(0);
      if (count < 1) return resp::error("ERR COUNT must be a positive integer");
    } else {
      return resp::error(resp::syntax_error);
    }
  }
  if (only_absorbed) return absorbed_rows(session.worker().shared(), count, call.protocol);
  const std::vector<WorstKey> keys = worst_keys(session.worker().shared(), measure, count);
  resp::Writer out{call.protocol};
  out.array(keys.size());
  for (const auto& [key, figure, rule] : keys) {
    out.array(3).bulk(key).integer(figure);
    rule.empty() ? out.null() : out.bulk(rule);
  }
  return out.take();
}

Reply hot_keys(Session& session, Call call) { return io::ready(rows(session, call, hot::Measure::requests)); }

Reply big_keys(Session& session, Call call) { return io::ready(rows(session, call, hot::Measure::size)); }

Reply uses(Session& session, Call call) {
  Worker& worker = session.worker();
  const advice::Traffic traffic{worker.shared().sketches, worker.loop().now(),
                                worker.knowledge().commands.get()};
  std::map<std::string, advice::Key> all;
  for (const hot::Measure measure : {hot::Measure::requests, hot::Measure::bytes}) {
    for (const hot::Row& row : traffic.worst(measure)) all[row.key] = traffic.key_of(row);
  }
  resp::Writer out{call.protocol};
  out.array(all.size());
  for (const auto& [name, key] : all) {
    out.array(4).bulk(name).bulk(advice::use_names.at(static_cast<std::size_t>(key.use)));
    out.bulk(insight::need_names.at(static_cast<std::size_t>(key.whole.need)));
    key.whole.command.empty() ? out.null() : out.bulk(key.whole.command);
  }
  return io::ready(out.take());
}

/// Has the main thread reread the file, and goes on on the worker's.
struct Reloading : std::suspend_always {
  void await_suspend(std::coroutine_handle<> self) {
    worker->shared().reload([this, sleeper = io::Sleeper{self}](resp::Frame frame) {
      reply = std::move(frame);
      worker->loop().post(sleeper);
    });
  }
  Worker* worker;
  resp::Frame reply;
};

Reply reload(Session& session, Call /*call*/) {
  Reloading reloading{{}, &session.worker(), {}};
  co_await reloading;
  co_return std::move(reloading.reply);
}

Reply help(Session& /*session*/, Call call) {
  resp::Writer out{call.protocol};
  out.array(1 + 2 * keyfan_subcommands().size()).status("KEYFAN <subcommand> [<arg> ...]. Subcommands are:");
  for (const Subcommand& subcommand : keyfan_subcommands()) {
    out.status(resp::upper_case(subcommand.name).append(subcommand.arguments));
    out.status(std::string{"    "}.append(subcommand.summary));
  }
  return io::ready(out.take());
}

constexpr std::array table{
    Subcommand{"hotkeys", -2, " [BYTES|ABSORBED] [COUNT <count>]",
               "Return the keys with the most requests, or bytes, a second: key, figure and rule. Or those "
               "that the autopilot absorbs.",
               hot_keys},
    Subcommand{"bigkeys", -2, " [COUNT <count>]",
               "Return the keys with the largest values seen: key, bytes and rule.", big_keys},
    Subcommand{"uses", 2, "",
               "Return each hot key with what clients mostly do with it, and what would keep it whole.",
               uses},
    Subcommand{"rules", 2, "", "Return each rule with its state, and what an observing rule has counted.",
               list_rules},
    Subcommand{"slowlog", -3, " GET [<count>] | LEN | RESET",
               "Return, count or forget the latest slow commands, each with its rule and fan-out.", slowlog},
    Subcommand{"reload", 2, "", "Read the configuration file again, and apply it.", reload},
    Subcommand{"help", 2, "", "Print this help.", help},
};

Reply run(Session& session, Call call) {
  const auto* found = std::ranges::find_if(
      table, [&](const Subcommand& subcommand) { return resp::is(call.words[1], subcommand.name); });
  if (found == table.end())
    return io::ready(
        resp::error("ERR unknown subcommand " + io::quoted(call.words[1]) + ". Try KEYFAN HELP."));
  if (!cluster::CommandInfo{.arity = found->arity}.accepts(call.words.size()))
    return io::ready(resp::error(resp::wrong_arity(std::string{"keyfan|"}.append(found->name))));
  return found->run(session, call);
}

}  // namespace

const Local keyfan_command{.name = "keyfan", .run = run};

std::span<const Subcommand> keyfan_subcommands() { return table; }

}  // namespace keyfan::server
