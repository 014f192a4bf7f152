#include "strategies/packed/packed.hpp"

#include <array>
#include <map>
#include <set>

#include "cluster/errors.hpp"
#include "io/log.hpp"
#include "resp/framer.hpp"
#include "strategies/chunked/chunked.hpp"
#include "strategies/packed/place.hpp"
#include "strategies/plain.hpp"
#include "strategies/several_keys.hpp"

namespace keyfan::strategies::packed {
namespace {

using cluster::Command;
using cluster::Script;

const Script get_script{
    "no-writes",
#include "strategies/packed/get.lua.inc"
};
const Script look_script{
    "no-writes",
#include "strategies/packed/look.lua.inc"
};
const Script set_script{
    "",
#include "strategies/packed/set.lua.inc"
};
const Script remove_script{
    "allow-oom",
#include "strategies/packed/remove.lua.inc"
};
const Script move_in_script{
    "allow-oom",
#include "strategies/packed/pack.lua.inc"

#include "strategies/packed/move_in.lua.inc"
};
const Script open_script{
    "allow-oom",
#include "strategies/packed/open.lua.inc"
};
const Script close_script{
    "allow-oom",
#include "strategies/packed/pack.lua.inc"

#include "strategies/packed/close.lua.inc"
};
/// The whole transaction as a script, with the command after the other arguments.
const Script when_full_script{"allow-oom",
#include "strategies/packed/pack.lua.inc"

#include "strategies/packed/open.lua.inc"
                              "local reply = redis.pcall(unpack(ARGV, 2 * ARGV[1] + 2))"
#include "strategies/packed/close.lua.inc"
                              "return reply"};

constexpr std::string_view inexact = "-KEYFAN inexact\r\n";

/// How a command reaches Redis. Each is turned back for reasons of its own, and so is a way of its own.
enum class Path : std::uint8_t { script, look, transaction };

bool is_look(const Call& call) {
  constexpr std::array<std::string_view, 9> names{
      "exists", "expiretime", "memory|usage", "pexpiretime", "pttl", "strlen", "touch", "ttl", "type"};
  return std::ranges::find(names, call.info->name) != names.end() &&
         call.words.size() <= splitting::most_guarded_words;
}

Command on_forms(const Script& script, std::string_view key, const Place& place) {
  return Command::eval(script, place.slot, 3, stand_in(place.slot), key, place.bucket, place.field);
}

/// The script that does a command on one key by itself, if there is one.
std::optional<Command> own_script(const Call& call, const LiveRule& rule, const Place& place) {
  const std::string& name = call.info->name;
  std::optional<Command> command;
  if (name == "get") {
    command = on_forms(get_script, call.key(), place);
  } else if (name == "set" && call.words.size() == 3 && rule.active && call.words[2].size() <= longest) {
    command.emplace(on_forms(set_script, call.key(), place)).add(call.words[2]);
  } else if (name == "del" || name == "unlink") {
    command.emplace(on_forms(remove_script, call.key(), place)).add(name);
  } else if (is_look(call)) {
    command.emplace(on_forms(look_script, call.key(), place)).add(name, call.words);
  }
  if (command) command->speaking(call.protocol);
  return command;
}

/// The keys and arguments of open.lua and close.lua.
class Opening {
 public:
  Opening(const Engine& engine, const Call& call) : slot_(cluster::slot_of(call.key())) {
    std::map<std::string_view, bool> written;
    for (const cluster::KeyPosition& key : call.keys) written[call.words[key.word]] |= key.written;
    std::vector<std::string> others;
    for (const auto& [key, writes] : written) {
      const LiveRule* rule = engine.rules()->find(key);
      auto place = rule != nullptr && strategy_of(*rule).packs ? place_of(*rule, key) : std::nullopt;
      if (!place) {
        others.emplace_back(key);
        continue;
      }
      keys_.emplace_back(key);
      keys_.push_back(std::move(place->bucket));
      arguments_.emplace_back(place->field);
      arguments_.push_back(!writes ? "read" : rule->active ? std::to_string(longest) : "-1");
    }
    keys_.insert(keys_.end(), others.begin(), others.end());
  }

  [[nodiscard]] Command run(const Script& script) const {
    return Command::eval(script, slot_, 1 + keys_.size(), stand_in(slot_), keys_, arguments_.size() / 2,
                         arguments_);
  }

  [[nodiscard]] Command around(const Call& call) const {
    Command exec{slot_, "EXEC"};
    exec.after(Command{slot_, "MULTI"}).after(run(open_script)).after(as_sent(call)).after(run(close_script));
    return std::move(exec.speaking(call.protocol));
  }

 private:
  cluster::Slot slot_;
  std::vector<std::string> keys_;
  std::vector<std::string> arguments_;
};

/// The client's reply, from that of the transaction.
resp::Frame reply_within(std::string_view frame) {
  if (resp::is_error(frame)) return resp::Frame{frame};
  const auto replies = resp::elements(frame);
  for (const std::string_view step : {replies[0], replies[2]}) {
    if (resp::is_error(step)) return resp::error(cluster::unknown_outcome(resp::payload(step)));
  }
  return resp::Frame{replies[1]};
}

/// A full Redis queues nothing in a transaction, not even a read.
bool is_full(std::string_view frame) { return frame.starts_with("-OOM "); }

/// Whether a full Redis would run the command, and its reply survives a trip through Lua.
bool runs_when_full(const Engine& engine, const Call& call) {
  const Plan& plan = engine.plan(call);
  return (plan.kind == parts::Kind::string || plan.access == Access::keyspace) &&
         !call.info->has("denyoom") && call.info->name != "bitfield_ro" && call.info->name != "lcs" &&
         !call.info->name.ends_with("ttl") && !call.info->name.ends_with("expiretime") &&
         call.words.size() <= splitting::most_guarded_words;
}

/// Any command on keys of one slot, none of which may be split.
Reply run(Engine& engine, Call call) {
  const Opening opening{engine, call};
  const resp::Frame reply = co_await cluster::frame(engine.sender(), opening.around(call));
  if (!is_full(reply) || !runs_when_full(engine, call)) co_return reply_within(reply);
  Command script = opening.run(when_full_script);
  script.add(call.words).speaking(call.protocol);
  co_return co_await cluster::frame(engine.sender(), std::move(script));
}

bool settle_script(io::Bytes& reply, resp::Protocol /*protocol*/) {
  const std::string_view frame = reply.view();
  return !resp::is_error(frame) || (frame != inexact && !cluster::says_not_run(resp::payload(frame)));
}

bool settle_transaction(io::Bytes& reply, resp::Protocol protocol) {
  if (is_full(reply.view()) || !settle_script(reply, protocol)) return false;
  reply = io::Bytes::copy(reply_within(reply.view()));
  return true;
}

/// Scripts go in full: a NOSCRIPT would let the commands behind this one overtake it.
void send_as(const Command& command, Shortcut& shortcut) {
  struct Prepared final : cluster::Request {
    void finish(io::Bytes /*reply*/) override {}
  } request;
  command.prepare(request, true);
  shortcut.wire = std::move(request.wire);
  shortcut.preamble = request.preamble;
}

bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) {
  const auto place = place_of(rule, call.key());
  if (!place) {
    shortcut.way = way(WayGroup::native);
    return true;
  }
  if (call.info->name == "mget") return false;  // As GET, it needs no transaction.
  const auto script = own_script(call, rule, *place);
  send_as(script ? *script : Opening{engine, call}.around(call), shortcut);
  const Path path = !script ? Path::transaction : is_look(call) ? Path::look : Path::script;
  shortcut.way = way(WayGroup::guarded, static_cast<std::uint32_t>(path));
  shortcut.settle = script ? settle_script : settle_transaction;
  // The router's own retries on a migrating slot keep no order.
  shortcut.patient = false;
  shortcut.sample = !call.info->read_only && engine.should_sample(call, rule);
  return true;
}

Reply execute(Engine& engine, Call call, const LiveRule& rule) {
  const auto place = place_of(rule, call.key());
  if (!place) co_return co_await cluster::frame(engine.sender(), as_sent(call));
  if (!call.info->read_only && engine.should_sample(call, rule)) engine.sample(call.key());
  if (auto script = own_script(call, rule, *place)) {
    resp::Frame reply = co_await cluster::frame(engine.sender(), std::move(*script));
    if (reply != inexact) co_return std::move(reply);
  }
  co_return co_await run(engine, call);
}

/// The rules whose buckets have outgrown their encoding, once the log has said so.
struct Warned {
  std::set<std::uint32_t> rules;
};

io::Task<double> judge(Engine& engine, std::string key, const LiveRule& rule) {
  const auto place = place_of(rule, key);
  if (!place || engine.local<Warned>().rules.contains(rule.number)) co_return 0;
  Command question{place->slot, "OBJECT", "ENCODING", place->bucket};
  const resp::Value encoding = co_await cluster::try_call(engine.sender(), std::move(question));
  if (encoding.text == "hashtable" && engine.local<Warned>().rules.insert(rule.number).second) {
    io::log_warning(
        "rule " + io::quoted(rule.name) + ": the bucket of " + io::quoted(key) +
        " has outgrown Redis's listpack limit, and saves little memory; there are more keys than "
        "`expected_keys`, or many share a hash tag. Raise hash-max-listpack-entries on every node, "
        "and keep hash-max-listpack-value at 64 or more");
  }
  co_return 0;
}

io::Task<bool> move_in(Engine& engine, std::string key, const LiveRule& rule) {
  constexpr std::uint64_t moves_per_judgement = 64;
  const auto place = place_of(rule, key);
  if (!place || !rule.active) co_return false;
  Command command = on_forms(move_in_script, key, *place);
  command.add(longest);
  const resp::Value moved = co_await cluster::call(engine.sender(), std::move(command));
  if (engine.store().random() % moves_per_judgement == 0) co_await judge(engine, key, rule);
  co_return moved.integer == 1;
}

std::vector<std::string> touches(const Call& /*call*/, const LiveRule& rule, const parts::Sighting& seen) {
  std::vector<std::string> names{seen.key};
  if (auto place = place_of(rule, seen.key)) names.push_back(std::move(place->bucket));
  return names;
}

bool has_key_that(bool Strategy::*trait, const Engine& engine, const Call& call) {
  return std::ranges::any_of(call.keys, [&](const cluster::KeyPosition& key) {
    const LiveRule* rule = engine.rules()->find(call.words[key.word]);
    return rule != nullptr && strategy_of(*rule).*trait;
  });
}

}  // namespace

Strategy strategy() {
  return {.name = config::Strategy::packed_strings,
          .shortcut = shortcut,
          .execute = execute,
          .packs = true,
          .judge = judge,
          .move_in = move_in,
          .touches = touches};
}

std::string_view refusal(const Engine& engine, const Call& call) {
  const Plan& plan = engine.plan(call);
  if (plan.access == Access::unknown || plan.kind == parts::Kind::bloom ||
      (!call.info->one_key && call.info->has("@scripting"))) {
    return "it cannot be done on a key that may be packed";
  }
  if (call.keys.size() == 1 || scatter_for(call.info->name) != nullptr || call.info->name == "bitop")
    return {};
  if (has_key_that(&Strategy::splits, engine, call)) return "another of its keys is under a splitting rule";
  return {};
}

bool has_key(const Engine& engine, const Call& call) { return has_key_that(&Strategy::packs, engine, call); }

Reply execute_together(Engine& engine, Call call) {
  if (call.keys.size() == 1 && call.info->name != "mget")
    return execute(engine, call, *engine.rules()->find(call.key()));
  const bool has_pieces = scatter_for(call.info->name) != nullptr;
  const bool goes_whole = call.keys.size() > 1 && is_in_one_slot(call) &&
                          !has_key_that(&Strategy::splits, engine, call) &&
                          (!has_pieces || call.words.size() <= splitting::most_guarded_words);
  if (goes_whole) return run(engine, call);
  if (has_pieces) return scatter(engine, call);
  if (call.info->name == "bitop") return chunked::bitop(engine, call);
  return io::ready(resp::error(cluster::cross_slot));
}

}  // namespace keyfan::strategies::packed
