#include "forms/packed/packed.hpp"

#include <array>
#include <limits>
#include <set>

#include "engine/events/announce.hpp"
#include "engine/permit.hpp"
#include "forms/locking/transaction.hpp"
#include "forms/packed/buckets.hpp"
#include "forms/packed/opening.hpp"
#include "forms/packed/slots.hpp"
#include "forms/splitting/plain.hpp"
#include "forms/splitting/set_options.hpp"
#include "io/log.hpp"
#include "resp/framer.hpp"

namespace keyfan::packed {
namespace {

using cluster::Command;
using cluster::Script;

const Script get_script{
    "no-writes",
#include "forms/packed/get.lua.inc"
};
const Script mget_script{
    "no-writes",
#include "forms/packed/mget.lua.inc"
};
const Script count_script{
    "no-writes",
#include "forms/packed/count.lua.inc"
};
const Script look_script{
    "no-writes",
#include "forms/packed/look.lua.inc"
};
const Script set_script{
    "",
#include "forms/packed/set.lua.inc"
};
const Script set_plain_script{
    "",
#include "forms/packed/set_plain.lua.inc"
};
const Script increment_script{
    "",
#include "forms/packed/increment.lua.inc"
};
const Script remove_script{
    "allow-oom",
#include "forms/packed/remove.lua.inc"
};

constexpr std::string_view inexact = "-KEYFAN inexact\r\n";

/// How a command reaches Redis. Each is turned back for reasons of its own, and so is a way of its own.
enum class Path : std::uint8_t { script, look, read, transaction };

bool is_look(const Call& call) {
  constexpr auto names = std::to_array<std::string_view>(
      {"bitcount", "bitfield_ro", "bitpos", "exists", "expiretime", "getbit", "getrange", "memory|usage",
       "pexpiretime", "pttl", "strlen", "substr", "touch", "ttl", "type"});
  return std::ranges::find(names, call.spec->name) != names.end() &&
         call.words.size() <= splitting::most_guarded_words;
}

bool may_pack(const Call& call) {
  return !call.spec->read_only && call.spec->name != "del" && call.spec->name != "unlink";
}

Command on_forms(const Script& script, std::string_view key, const Place& place) {
  return Command::eval(script, place.slot, 3, parts::stand_in(place.slot), key, place.bucket, place.field);
}

bool reads_each(const Call& call) {
  const std::string& name = call.spec->name;
  return name == "mget" || name == "exists" || name == "touch";
}

/// Such a command on keys that share a slot. Unlike a transaction it writes nothing.
Command read_each(const Engine& engine, const Call& call) {
  const bool counts = call.spec->name != "mget";
  const cluster::Slot slot = cluster::slot_of(call.key());
  const std::string nothing = parts::stand_in(slot);
  Command command =
      Command::eval(counts ? count_script : mget_script, slot, 1 + 2 * call.keys.size(), nothing);
  std::vector<std::string_view> fields;
  for (const std::string_view key : call.words.subspan(1)) {
    const auto place = place_of(engine, key);
    command.add(key, place ? place->bucket : nothing);
    fields.push_back(place ? place->field : std::string_view{});
  }
  command.add(fields);
  if (counts) command.add(call.spec->name);
  return std::move(command.speaking(call.protocol));
}

/// What INCR or one of its kin adds. Nothing for another command, or if Redis would find fault with it.
std::optional<std::int64_t> increment_of(const Call& call) {
  if (!is_among(call.spec->name, "decr decrby incr incrby")) return std::nullopt;
  const std::optional<std::int64_t> amount = call.words.size() == 2 ? 1 : resp::to_integer(call.words[2]);
  if (!amount || *amount == std::numeric_limits<std::int64_t>::min()) return std::nullopt;
  return call.spec->name.starts_with('i') ? *amount : -*amount;
}

/// The script that does a command on one key by itself, if there is one.
std::optional<Command> own_script(Engine& engine, const Call& call, const LiveRule& rule, const Place& place,
                                  std::string_view erasure_error = {}) {
  const std::string& name = call.spec->name;
  // On a plain copy, Redis emits the command's events itself.
  if (events::concern(engine, call)) return std::nullopt;
  std::optional<Command> command;
  if (name == "get") {
    command = on_forms(get_script, call.key(), place);
  } else if (name == "mget") {
    command = read_each(engine, call);
  } else if (name == "set" && call.words.size() == 3 && call.words[2].size() <= longest) {
    const std::int64_t until = packing_permit(engine, rule, call.key()).value_or(0);
    command.emplace(on_forms(set_script, call.key(), place)).add(call.words[2], until, erasure_error);
  } else if (only_overwrites(call) &&
             call.words[2].size() + call.words.back().size() <= cluster::bulky_bytes) {
    command.emplace(on_forms(set_plain_script, call.key(), place)).add(erasure_error, call.words);
  } else if (const std::optional<std::int64_t> amount = increment_of(call)) {
    command.emplace(on_forms(increment_script, call.key(), place))
        .add(packing_permit(engine, rule, call.key()).value_or(0), *amount);
  } else if (name == "del" || name == "unlink") {
    command.emplace(on_forms(remove_script, call.key(), place)).add(name);
  } else if (is_look(call)) {
    command.emplace(on_forms(look_script, call.key(), place)).add(name, call.words);
  }
  if (command) command->speaking(call.protocol);
  return command;
}

bool settle_script(io::Bytes& reply, resp::Protocol /*protocol*/) {
  reply.remove_prefix(integer_disguise(reply.view()));
  return reply.view() != inexact && resp::fault_of(reply.view()).kind != io::Fault::Kind::refused;
}

bool settle_transaction(io::Bytes& reply, resp::Protocol protocol) {
  if (resp::fault_of(reply.view()).is_full() || !settle_script(reply, protocol)) return false;
  reply = io::Bytes::copy(reply_within(reply.view()));
  return true;
}

bool settle_read(io::Bytes& reply, resp::Protocol /*protocol*/) {
  const std::optional<resp::Frame> plain = reply_if_plain(reply.view());
  if (plain) reply = io::Bytes::copy(*plain);
  return plain.has_value();
}

/// The rules whose buckets have outgrown their encoding, once the log has said so.
struct Warned {
  std::set<std::uint32_t> rules;
};

/// Has the buckets that a write of several keys may fill judged.
void sample_written(Engine& engine, const Call& call) {
  for (const cluster::KeyPosition& position : call.keys) {
    const std::string_view key = call.words[position.word];
    const LiveRule* rule = position.written ? engine.rules()->find(key) : nullptr;
    if (rule == nullptr || !form_of(*rule).packs) continue;
    if (engine.should_sample(call, *rule)) engine.sample(key);
    return;
  }
}

/// The command replaces its destination, the one key of `destination`, under the key's own name. So that is
/// made plain first: readers see the old value until the new one is whole, and a failure loses nothing.
Reply store_opened(Engine& engine, Call call, Call destination) {
  co_await await_permits(engine, destination);
  const Opening opening{engine, destination};
  const resp::Frame opened = co_await cluster::frame(engine.sender(), opening.open_for_good());
  if (resp::is_error(opened)) co_return opened;
  auto reply = co_await io::attempt(call.spec->across(engine, call));
  // This packs what fits, and removes a field that was set meanwhile and is hidden now. Should it fail, the
  // key's next write does the same.
  const std::array<std::string_view, 2> look{"EXISTS", destination.key()};
  co_await cluster::frame(engine.sender(), opening.script_around(look));
  if (!reply) co_await io::fail(reply.failure);
  co_return std::move(*reply);
}

class PackedForm final : public BucketForm {
 public:
  PackedForm() : BucketForm(config::Strategy::packed_strings) {}

  [[nodiscard]] bool mutes(std::string_view event) const override {
    return events::is_of_renaming(event) || event == "keymiss";
  }

  bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) const override {
    if (events::concern(engine, call, true)) return false;
    const auto spot = place_of(rule, call.key());
    const auto may_erase_object = [&] { return host_guard().may_erase(call, *engine.rules()); };
    if (!spot) {
      shortcut.way = way(WayGroup::native);
      return !may_erase_object();
    }
    if (may_pack(call) && !packing_permit(engine, rule, call.key())) return false;
    const std::string error = may_erase_object() ? host_guard().erasure_error(call, *engine.rules()) : "";
    const auto script = own_script(engine, call, rule, *spot, error);
    if (!script && may_erase_object()) return false;
    Path path = is_look(call) ? Path::look : Path::script;
    if (script) {
      send_as(*script, shortcut);
      shortcut.settle = settle_script;
    } else if (call.spec->read_only) {
      send_as(Opening{engine, call}.unopened(call), shortcut);
      shortcut.settle = settle_read;
      path = Path::read;
    } else {
      send_as(Opening{engine, call}.around(call), shortcut);
      shortcut.settle = settle_transaction;
      path = Path::transaction;
    }
    shortcut.way = way(WayGroup::guarded, static_cast<std::uint32_t>(path));
    if (!error.empty()) shortcut.way = way(WayGroup::hosts, 1);
    shortcut.patient = false;
    shortcut.sample = !call.spec->read_only && engine.should_sample(call, rule);
    return true;
  }

  Reply execute(Engine& engine, Call call, const LiveRule& rule) const override {
    const auto spot = place_of(rule, call.key());
    events::note(engine, call, events::Teller::redis);
    if (!spot) co_return co_await cluster::frame(engine.sender(), as_sent(call));
    if (!call.spec->read_only && engine.should_sample(call, rule)) engine.sample(call.key());
    if (may_pack(call)) co_await packed::await_permits(engine, call);
    if (auto script = own_script(engine, call, rule, *spot)) {
      resp::Frame reply = co_await cluster::frame(engine.sender(), std::move(*script));
      reply.erase(0, integer_disguise(reply));
      if (reply != inexact) co_return std::move(reply);
    }
    co_return co_await run_opened(engine, call);
  }

  /// In one atomic step if the keys share a slot and none may be split, and otherwise key by key.
  Reply execute_together(Engine& engine, Call call) const override {
    if (call.keys.size() == 1) return execute(engine, call, *engine.rules()->find(call.key()));
    if (call.is_in_one_slot() && !has_key_that(&FormTraits::splits, call, *engine.rules()) &&
        (call.spec->scatter == nullptr || call.words.size() <= splitting::most_guarded_words)) {
      if (reads_each(call)) return cluster::frame(engine.sender(), read_each(engine, call));
      sample_written(engine, call);
      events::note(engine, call, events::Teller::redis);
      return run_opened(engine, call);
    }
    if (call.spec->across != nullptr) return execute_apart(engine, call);
    return call.is_in_one_slot() ? locking::run_alone(engine, call)
                                 : io::ready(resp::error(resp::cross_slot));
  }

  Reply store(Engine& engine, Call call) const override {
    Call destination = call;
    destination.keys = {std::ranges::find(call.keys, true, &cluster::KeyPosition::written), 1};
    return place_of(engine, destination.key()) ? store_opened(engine, call, destination)
                                               : FieldForm::store(engine, call);
  }

  io::Task<double> judge(Engine& engine, std::string key, const LiveRule& rule) const override {
    const auto spot = place_of(rule, key);
    if (!spot || engine.local<Warned>().rules.contains(rule.number)) co_return 0;
    Command question{spot->slot, "OBJECT", "ENCODING", spot->bucket};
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

  io::Task<bool> move_in(Engine& engine, std::string key, const LiveRule& rule,
                         bool is_forced) const override {
    constexpr std::uint64_t moves_per_judgement = 64;
    const auto spot = place_of(rule, key);
    if (!spot || !rule.active) co_return false;
    const std::int64_t until = co_await permit(engine, rule, key);
    if (until == 0) co_await io::fail(io::not_run("the record does not show its rule as active"));
    const resp::Value moved = co_await cluster::call(engine.sender(), packing(key, *spot, until, is_forced));
    if (engine.store().random() % moves_per_judgement == 0) co_await judge(engine, key, rule);
    co_return moved.integer == 1;
  }

  io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule) const override {
    const auto spot = place_of(rule, key);
    if (!spot) co_return false;
    const resp::Value moved = co_await cluster::call(engine.sender(), unpacking(key, *spot));
    co_return moved.integer == 1;
  }

  [[nodiscard]] std::vector<std::string> touches(const Call& /*call*/, const LiveRule& rule,
                                                 const parts::Sighting& seen) const override {
    std::vector<std::string> names{seen.key};
    if (auto spot = place_of(rule, seen.key)) names.push_back(std::move(spot->bucket));
    return names;
  }

  [[nodiscard]] std::optional<Place> place(const LiveRule& rule, std::string_view key) const override {
    auto spot = place_of(rule, key);
    return spot ? std::optional{Place{std::move(spot->bucket), spot->field}} : std::nullopt;
  }
  [[nodiscard]] bool takes(const LiveRule& rule, std::string_view key, std::uint64_t length) const override {
    return length <= longest && place_of(rule, key);
  }
  [[nodiscard]] std::pair<Command, Command> opening(Engine& engine,
                                                    std::span<const Call> calls) const override {
    const Opening both{engine, calls};
    return {both.open(), both.close()};
  }
  io::Task<> await_permits(Engine& engine, std::span<const Call> calls) const override {
    for (const Call& call : calls) co_await packed::await_permits(engine, call);
    co_return {};
  }
  [[nodiscard]] bool has_permits(Engine& engine, std::span<const Call> calls) const override {
    return std::ranges::all_of(calls, [&](const Call& call) {
      return std::ranges::all_of(call.keys, [&](const cluster::KeyPosition& key) {
        const LiveRule* rule = key.written ? engine.rules()->find(call.words[key.word]) : nullptr;
        return !traits_of(rule).packs || packing_permit(engine, *rule, call.words[key.word]);
      });
    });
  }
  [[nodiscard]] std::pair<std::string, std::uint32_t> bucket_names(const LiveRule& rule) const override {
    return {bucket_name(rule, "%s", "%d"), buckets_per_slot(rule)};
  }
  [[nodiscard]] std::optional<std::uint32_t> rule_of(std::string_view name) const override {
    return rule_of_bucket(name);
  }
  [[nodiscard]] std::string prefix(const LiveRule& rule) const override { return prefix_of(rule); }

  io::Task<Names> keys_in(Engine& engine, std::span<const std::string> names) const override {
    return packed::keys_in(engine, names);
  }
  [[nodiscard]] bool has_lap(const Engine& engine, const listing::Filter& filter) const override {
    return may_match(engine, filter.match);
  }
  io::Task<listing::Page> lap(Engine& engine, listing::Stop stop, std::uint64_t cursor, std::int64_t count,
                              listing::Filter filter) const override {
    return slots_page(engine, std::move(stop), cursor, count, filter.type);
  }
  io::Task<Names> without_those_of_lap(Engine& engine, Names names) const override {
    return without_those_of_slots(engine, std::move(names));
  }
};

}  // namespace

const BucketForm& form() {
  static const PackedForm one;
  return one;
}

}  // namespace keyfan::packed
