#include "forms/splitting/plain.hpp"

#include <array>

#include "engine/events/announce.hpp"
#include "forms/splitting/splitting.hpp"
#include "resp/framer.hpp"

namespace keyfan::splitting {
namespace {

using cluster::Command;

const cluster::Script guard_script{
    "",
#include "forms/splitting/guard.lua.inc"
};

/// A node runs this one while it pauses or refuses writes, and on a replica.
const cluster::Script reading_guard_script{
    "no-writes",
#include "forms/splitting/guard.lua.inc"
};

const cluster::Script one_guard_script{
    "",
#include "forms/splitting/guard_one.lua.inc"
};
const cluster::Script one_reading_guard_script{
    "no-writes",
#include "forms/splitting/guard_one.lua.inc"
};

const cluster::Script& guard_for(const CommandSpec& spec) {
  return spec.writes_nothing ? reading_guard_script : guard_script;
}

/// A WRONGTYPE that is the true answer looks like a descriptor's, so only commands of one type share a way.
constexpr std::uint64_t native_way(std::optional<parts::Kind> kind) {
  return way(WayGroup::native, kind ? 1 + static_cast<std::uint32_t>(*kind) : 0);
}

constexpr std::string_view turned_back = "-KEYFAN split\r\n";

/// As some services do with MEMORY.
bool is_barred_from_scripts(std::string_view reply) {
  return reply.starts_with("-ERR This ") && reply.find(" command is not allowed from script") != reply.npos;
}

bool unless_split(io::Bytes& reply, resp::Protocol /*protocol*/) {
  return reply.view() != turned_back && !is_barred_from_scripts(reply.view());
}

/// Not the WRONGTYPE of a string that is no HyperLogLog, which no descriptor causes.
bool may_be_descriptor(std::string_view reply) {
  return resp::is_error(reply) &&
         (resp::payload(reply) == resp::wrong_type || resp::payload(reply) == no_strings);
}

bool is_guarded(const CommandSpec& spec, const cluster::KeyPosition& key) {
  return spec.access != Access::native && (spec.access != Access::stores || key.written);
}

/// HSCAN and its relatives with a cursor of a split key, which means nothing to a plain one.
bool has_split_cursor(const Call& call) {
  constexpr std::uint64_t first_split_cursor = std::uint64_t{1} << 45;
  return call.words.size() > 2 && call.words[2].size() > 13 && call.spec->name.ends_with("scan") &&
         resp::to_number<std::uint64_t>(call.words[2]).value_or(0) >= first_split_cursor;
}

Command guard(const Call& call, const CommandSpec& spec) {
  Command command = Command::eval(guard_for(spec), cluster::slot_of(call.key()), call.keys.size());
  std::size_t guarded = 0;
  for (const bool wanted : {true, false}) {
    for (const cluster::KeyPosition& key : call.keys) {
      if (is_guarded(spec, key) != wanted) continue;
      command.add(call.words[key.word]);
      guarded += wanted ? 1 : 0;
    }
  }
  return std::move(command.add(guarded));
}

/// The reply of a stream read as Redis words it, which a trip through Lua would not keep.
Reply checked(Engine& engine, Call call) {
  const cluster::Slot slot = cluster::slot_of(call.key());
  Command exec{slot, "EXEC"};
  exec.after(Command{slot, "MULTI"})
      .after(guard(call, *call.spec))
      .after(as_sent(call))
      .speaking(call.protocol);
  const resp::Frame reply = co_await cluster::frame(engine.sender(), std::move(exec));
  if (resp::is_error(reply)) co_return reply;
  const auto replies = resp::elements(reply);
  co_return resp::Frame{replies[resp::is_error(replies[0]) ? 0 : 1]};
}

}  // namespace

bool needs_transaction(const Call& call) {
  const Access access = call.spec->access;
  return access == Access::unknown || (call.words.size() > most_guarded_words && access != Access::native &&
                                       access != Access::checked && call.spec->scatter == nullptr);
}

bool unless_wrong_type(io::Bytes& reply, resp::Protocol /*protocol*/) {
  return !may_be_descriptor(reply.view());
}

bool plain_shortcut(const Call& call, const CommandSpec& spec, Shortcut& shortcut) {
  shortcut.follows = way(WayGroup::guarded);
  if (!is_guarded(spec, call.keys[0])) {
    shortcut.way = native_way(spec.kind);
    shortcut.settle = unless_wrong_type;
    return !has_split_cursor(call);
  }
  if (spec.access == Access::checked) return false;
  // These may be turned back on a plain key too, by an expiry of 2^53 or by the service, and a write in
  // flight behind them would overtake them.
  const bool is_fussy = spec.is(Trait::reads_expiry) || spec.name == "memory|usage";
  shortcut.way = way(WayGroup::guarded, is_fussy ? 1 : 0);
  // To fly behind a native command, it lets itself be turned back by all that would turn back that one.
  std::string_view type;
  const auto kind = static_cast<parts::Kind>(shortcut.way_ahead - native_way(parts::Kind{}));
  if (!is_fussy && kind <= parts::Kind::string && shortcut.way_ahead == native_way(kind)) {
    type = name_of(kind);
    shortcut.way = shortcut.way_ahead;
  }
  // The script goes in full: a NOSCRIPT would let the commands behind this one overtake it.
  const cluster::Script& script = spec.writes_nothing ? one_reading_guard_script : one_guard_script;
  const std::array<std::string_view, 5> head{script.verb(true), script.text(), "1", call.key(), type};
  shortcut.wire = resp::request(head, call.words);
  shortcut.settle = unless_split;
  return true;
}

Reply on_plain(Engine& engine, Call call) {
  const CommandSpec& spec = *call.spec;
  resp::Frame reply;
  if (spec.access == Access::checked) {
    reply = co_await checked(engine, call);
  } else {
    Command command = as_sent(call);
    if (std::ranges::any_of(call.keys, [&](const auto& key) { return is_guarded(spec, key); })) {
      command = guard(call, spec);
      command.add(call.words).speaking(call.protocol);
    } else if (has_split_cursor(call)) {
      command = Command::on_key(call.words[0], call.key(), 0, call.words.subspan(3));
      command.speaking(call.protocol);
    }
    reply = co_await cluster::frame(engine.sender(), std::move(command));
    if (spec.read_only && is_barred_from_scripts(reply)) reply = co_await checked(engine, call);
  }
  const bool unguarded =
      std::ranges::any_of(call.keys, [&](const auto& key) { return !is_guarded(spec, key); });
  if (reply == turned_back || (unguarded && may_be_descriptor(reply))) co_await io::start_over();
  events::note(engine, call, events::Teller::redis);
  co_return std::move(reply);
}

}  // namespace keyfan::splitting
