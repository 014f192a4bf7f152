#include "strategies/packed/packed.hpp"

#include <array>
#include <set>

#include "cluster/errors.hpp"
#include "io/log.hpp"
#include "resp/framer.hpp"
#include "strategies/events/announce.hpp"
#include "strategies/grouped/overwrite.hpp"
#include "strategies/packed/opening.hpp"
#include "strategies/permit.hpp"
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
const Script mget_script{
    "no-writes",
#include "strategies/packed/mget.lua.inc"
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

constexpr std::string_view inexact = "-KEYFAN inexact\r\n";

/// How a command reaches Redis. Each is turned back for reasons of its own, and so is a way of its own.
enum class Path : std::uint8_t { script, look, transaction };

bool is_look(const Call& call) {
  constexpr std::array<std::string_view, 9> names{
      "exists", "expiretime", "memory|usage", "pexpiretime", "pttl", "strlen", "touch", "ttl", "type"};
  return std::ranges::find(names, call.info->name) != names.end() &&
         call.words.size() <= splitting::most_guarded_words;
}

bool may_pack(const Call& call) {
  return !call.info->read_only && call.info->name != "del" && call.info->name != "unlink";
}

Command on_forms(const Script& script, std::string_view key, const Place& place) {
  return Command::eval(script, place.slot, 3, stand_in(place.slot), key, place.bucket, place.field);
}

/// For keys that share a slot. Unlike a transaction it writes nothing.
Command mget(const Engine& engine, const Call& call) {
  const cluster::Slot slot = cluster::slot_of(call.key());
  const std::string nothing = stand_in(slot);
  Command command = Command::eval(mget_script, slot, 1 + 2 * call.keys.size(), nothing);
  std::vector<std::string_view> fields;
  for (const std::string_view key : call.words.subspan(1)) {
    const auto place = place_of(engine, key);
    command.add(key, place ? place->bucket : nothing);
    fields.push_back(place ? place->field : std::string_view{});
  }
  return std::move(command.add(fields).speaking(call.protocol));
}

/// The script that does a command on one key by itself, if there is one.
std::optional<Command> own_script(Engine& engine, const Call& call, const LiveRule& rule,
                                  const Place& place) {
  const std::string& name = call.info->name;
  // On a plain copy, Redis emits the command's events itself.
  if (events::concern(engine, call)) return std::nullopt;
  std::optional<Command> command;
  if (name == "get") {
    command = on_forms(get_script, call.key(), place);
  } else if (name == "mget") {
    command = mget(engine, call);
  } else if (name == "set" && call.words.size() == 3 && call.words[2].size() <= longest) {
    const std::int64_t until = packing_permit(engine, rule, call.key()).value_or(0);
    command.emplace(on_forms(set_script, call.key(), place))
        .add(call.words[2], until, grouped::overwrite_refusal(engine, call));
  } else if (name == "del" || name == "unlink") {
    command.emplace(on_forms(remove_script, call.key(), place)).add(name);
  } else if (is_look(call)) {
    command.emplace(on_forms(look_script, call.key(), place)).add(name, call.words);
  }
  if (command) command->speaking(call.protocol);
  return command;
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

bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) {
  if (events::concern(engine, call, true)) return false;
  const auto place = place_of(rule, call.key());
  const auto may_erase_object = [&] { return !grouped::overwrite_refusal(engine, call).empty(); };
  if (!place) {
    shortcut.way = way(WayGroup::native);
    return !may_erase_object();
  }
  if (may_pack(call) && !packing_permit(engine, rule, call.key())) return false;
  const auto script = own_script(engine, call, rule, *place);
  if (!script && may_erase_object()) return false;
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
  events::note(engine, call, events::Teller::redis);
  if (!place) co_return co_await cluster::frame(engine.sender(), as_sent(call));
  if (!call.info->read_only && engine.should_sample(call, rule)) engine.sample(call.key());
  if (may_pack(call)) co_await await_permits(engine, call);
  if (auto script = own_script(engine, call, rule, *place)) {
    resp::Frame reply = co_await cluster::frame(engine.sender(), std::move(*script));
    if (reply != inexact) co_return std::move(reply);
  }
  co_return co_await run_opened(engine, call);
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
  const std::int64_t until = co_await permit(engine, rule, key);
  if (until == 0) co_await io::fail(cluster::not_run("the record does not show its rule as active"));
  const resp::Value moved = co_await cluster::call(engine.sender(), packing(key, *place, until));
  if (engine.store().random() % moves_per_judgement == 0) co_await judge(engine, key, rule);
  co_return moved.integer == 1;
}

io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule) {
  const auto place = place_of(rule, key);
  if (!place) co_return false;
  const resp::Value moved = co_await cluster::call(engine.sender(), unpacking(key, *place));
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

/// Commands that Redis runs on plain copies as on any key, though a splitting rule cannot allow them.
bool carries_whole_value(std::string_view name) {
  constexpr std::array<std::string_view, 6> names{"delex", "delifeq", "digest", "dump", "increx", "restore"};
  return std::ranges::count(names, name) > 0;
}

/// Has the buckets that a write of several keys may fill judged.
void sample_written(Engine& engine, const Call& call) {
  for (const cluster::KeyPosition& position : call.keys) {
    const std::string_view key = call.words[position.word];
    const LiveRule* rule = position.written ? engine.rules()->find(key) : nullptr;
    if (rule == nullptr || !strategy_of(*rule).packs) continue;
    if (engine.should_sample(call, *rule)) engine.sample(key);
    return;
  }
}

/// `key_by_key` replaces its destination, the one key of `destination`, under the key's own name. So that is
/// made plain first: readers see the old value until the new one is whole, and a failure loses nothing.
Reply store_opened(Engine& engine, Call call, Call destination, KeyByKey key_by_key) {
  co_await await_permits(engine, destination);
  const Opening opening{engine, destination};
  const resp::Frame opened = co_await cluster::frame(engine.sender(), opening.open());
  if (resp::is_error(opened)) co_return opened;
  auto reply = co_await io::attempt(key_by_key(engine, call));
  // This packs what fits, and removes a field that was set meanwhile and is hidden now. Should it fail, the
  // key's next write does the same.
  const std::array<std::string_view, 2> look{"EXISTS", destination.key()};
  co_await cluster::frame(engine.sender(), opening.script_around(look));
  if (!reply) co_await io::fail(reply.failure.message);
  co_return std::move(*reply);
}

}  // namespace

Strategy strategy() {
  return {.name = config::Strategy::packed_strings,
          .shortcut = shortcut,
          .execute = execute,
          .packs = true,
          .judge = judge,
          .move_in = move_in,
          .move_out = move_out,
          .touches = touches};
}

std::string_view refusal(const Engine& engine, const Call& call, KeyByKey key_by_key) {
  const Plan& plan = engine.plan(call);
  if ((plan.access == Access::unknown && !carries_whole_value(call.info->name)) ||
      plan.kind == parts::Kind::bloom) {
    return "it cannot be done on a key that may be packed";
  }
  if (call.keys.size() > 1 && key_by_key == nullptr && has_key_that(&Strategy::splits, engine, call))
    return "another of its keys is under a splitting rule";
  return {};
}

bool has_key(const Engine& engine, const Call& call) { return has_key_that(&Strategy::packs, engine, call); }

Reply execute_together(Engine& engine, Call call, KeyByKey key_by_key) {
  if (call.keys.size() == 1) return execute(engine, call, *engine.rules()->find(call.key()));
  const bool is_batch = scatter_for(call.info->name) != nullptr;
  if (is_in_one_slot(call) && !has_key_that(&Strategy::splits, engine, call) &&
      (!is_batch || call.words.size() <= splitting::most_guarded_words)) {
    if (call.info->name == "mget") return cluster::frame(engine.sender(), mget(engine, call));
    sample_written(engine, call);
    events::note(engine, call, events::Teller::redis);
    return run_opened(engine, call);
  }
  if (key_by_key == nullptr) return io::ready(resp::error(cluster::cross_slot));
  return execute_apart(engine, call, key_by_key);
}

Reply execute_apart(Engine& engine, Call call, KeyByKey key_by_key) {
  if (engine.plan(call).access == Access::stores) {
    Call destination = call;
    destination.keys = {std::ranges::find(call.keys, true, &cluster::KeyPosition::written), 1};
    if (place_of(engine, destination.key())) return store_opened(engine, call, destination, key_by_key);
  }
  return key_by_key(engine, call);
}

}  // namespace keyfan::strategies::packed
