#include "forms/grouped/plain_form.hpp"

#include "engine/permit.hpp"
#include "forms/grouped/mirror.hpp"
#include "forms/grouped/object.hpp"
#include "forms/grouped/stand_in.hpp"
#include "parts/replicas.hpp"
#include "rules/record_keeper.hpp"

namespace keyfan::grouped {
namespace {

using cluster::Command;
using cluster::Script;

/// How long a write of a plain key may land after the record still called its rule announced. A seal outlasts
/// it, and so does the wait of `keyfan migrate` before it scans.
constexpr parts::Millis announced_time{2000};
static_assert(announced_time < rules::step_time);

const Script seal_script{
    "allow-oom",
#include "forms/grouped/seal.lua.inc"
};
const Script claim_script{
    "allow-oom",
#include "forms/grouped/claim.lua.inc"
};
const Script install_script{
    "allow-oom",
#include "forms/grouped/install.lua.inc"
};
const Script drop_script{
    "allow-oom",
#include "forms/grouped/drop.lua.inc"
};
const Script in_place_script{
    "",
#include "forms/grouped/in_place.lua.inc"
};

io::Task<bool> has_field(Engine& engine, Place place) {
  const resp::Value exists = co_await on_object(engine, "HEXISTS", place);
  co_return exists.integer == 1;
}

io::Task<bool> has_plain_form(Engine& engine, std::string_view key, const LiveRule& rule) {
  const resp::Value type = co_await cluster::call(engine.sender(), Command::on_key("TYPE", key));
  if (type.text == "none" || type.text == "hash") co_return false;
  const bool is_copy = co_await is_mirror(engine, key, rule);
  co_return !is_copy;
}

/// `until` is a permit, or empty for a client's deletion.
io::Task<bool> drop(Engine& engine, std::string_view key, const LiveRule& rule, std::string until) {
  const cluster::Slot slot = cluster::slot_of(key);
  const resp::Value dropped = co_await cluster::call(
      engine.sender(),
      Command::eval(drop_script, slot, 3, parts::stand_in(slot), key, mirrors_in(rule, slot), until));
  if (dropped.is_null()) co_await io::start_over();
  co_return dropped.integer == 1;
}

/// A claim stands here only if the field was never filled, or was deleted through the hash's own name.
io::Task<resp::Value> void_claim(Engine& engine, std::string_view key, const LiveRule& rule) {
  return io::sequel(cluster::call(engine.sender(), Command::on_key("UNLINK", claim_of(rule, key))));
}

/// An object's name may be a grouped key itself, whose plain string is in the way.
io::Task<> make_room(Engine& engine, Place place) {
  const auto rules = engine.rules();
  const LiveRule* rule = rules->find(place.object);
  if (groups(rule) && (rule->active || rule->draining) && !rule->migrated)
    co_await move(engine, place.object, *rule);
  co_return {};
}

/// False if the object cannot take the value.
io::Task<bool> fill_field(Engine& engine, std::string_view key, const LiveRule& rule) {
  const Place place = place_of(rule, key);
  const std::string claim = claim_of(rule, key);
  for (parts::Patience patience{engine.sender()};;) {
    Command ask = object_script(engine, claim_script, claim, place);
    ask.add(place.field, engine.store().random(), parts::owner_time.count());
    const resp::Value token = co_await cluster::call(engine.sender(), std::move(ask));
    if (token.type == resp::Value::Type::integer) co_return token.integer == 1;

    const resp::Value value = co_await cluster::try_call(engine.sender(), Command::on_key("GET", key));
    if (value.is_null() || value.is_wrong_type()) co_return true;  // Another has moved it.
    if (value.is_error()) co_await io::fail(value.text);
    const bool is_copy = co_await is_mirror(engine, key, rule);
    if (is_copy) co_return true;
    Command install = object_script(engine, install_script, claim, place);
    install.add(place.field, token.text, value.text);
    const resp::Value installed = co_await cluster::call(engine.sender(), std::move(install));
    if (installed.integer == 1) co_return true;
    co_await patience.wait();
  }
}

/// Removes the plain key, once a failover can no longer take the field that replaces it. If the rule is no
/// longer active, it becomes a mirror instead.
io::Task<> retire(Engine& engine, std::string_view key, const LiveRule& rule, parts::ReplicaBarrier barrier,
                  Sequel sequel) {
  const Place place = place_of(rule, key);
  co_await engine.complete_write_to(std::string{place.object});
  const bool is_safe = co_await barrier.pass(place.slot());
  if (!is_safe && (sequel == Sequel::any || !rule.active))
    co_await io::fail(io::not_run("a replica lags, so its key cannot move into its hash"));
  if (!is_safe && sequel == Sequel::change) co_return {};
  const std::int64_t until = co_await permit(engine, rule, key);
  if (until != 0) {
    co_await drop(engine, key, rule, std::to_string(until));
  } else {
    const auto state = co_await recorded_state(engine, rule, key);
    if (state != rules::RuleState::draining && state != rules::RuleState::announced)
      co_await io::start_over();
    const Mirrored outcome = co_await mirror(engine, key, rule, false);
    if (outcome == Mirrored::removed || outcome == Mirrored::needless) co_await io::start_over();
  }
  co_await void_claim(engine, key, rule);
  co_return {};
}

/// Asks the record itself, since this proxy's reading may be of any age. Nothing if the rule is active by
/// now.
io::Task<std::optional<parts::NodeTime>> announced_until(Engine& engine, std::string_view key,
                                                         const LiveRule& rule) {
  const parts::NodeTime now = co_await time_beside(engine, key);
  const auto state = co_await recorded_state(engine, rule, key);
  if (state == rules::RuleState::active || state == rules::RuleState::draining) co_return std::nullopt;
  co_return now + announced_time;
}

/// Until when the write may go to the plain key; nothing if the key belongs in its field already.
io::Task<std::optional<parts::NodeTime>> stays_plain(Engine& engine, std::string_view key,
                                                     const LiveRule& rule) {
  const bool is_field = co_await has_field(engine, place_of(rule, key));
  const resp::Value type = co_await cluster::call(engine.sender(), Command::on_key("TYPE", key));
  if (is_field || type.text == "hash") co_return std::nullopt;
  // A rule that drained may be announced again.
  const bool is_copy = co_await is_mirror(engine, key, rule);
  if (is_copy) co_return std::nullopt;
  co_return co_await announced_until(engine, key, rule);
}

}  // namespace

io::Task<Standing> move(Engine& engine, std::string_view key, const LiveRule& rule, Sequel sequel) {
  const cluster::Slot slot = cluster::slot_of(key);
  const resp::Value plain = co_await cluster::call(
      engine.sender(), Command::eval(seal_script, slot, 3, key, seal_of(rule, key), mirrors_in(rule, slot),
                                     rules::step_time.count()));
  if (plain.text == "pinned") co_return Standing::pinned;
  if (plain.text != "free") co_return Standing::field;
  const Place place = place_of(rule, key);
  if (may_be_split(engine, place)) co_return Standing::blocked;
  co_await make_room(engine, place);
  const parts::ReplicaBarrier barrier{engine.sender()};
  const bool filled = co_await fill_field(engine, key, rule);
  if (!filled) co_return Standing::blocked;
  co_await retire(engine, key, rule, barrier, sequel);
  co_return Standing::field;
}

io::Task<bool> is_in_conflict(Engine& engine, std::string_view key, const LiveRule& rule) {
  const resp::Value field = co_await on_object(engine, "HGET", place_of(rule, key));
  if (field.is_null()) co_return false;
  // After the field, since a proxy that changes that has removed the plain key first.
  const resp::Value plain = co_await cluster::try_call(engine.sender(), Command::on_key("GET", key));
  if (plain.is_error() && !plain.is_wrong_type()) co_await io::fail(plain.text);
  if (plain.is_null() || plain.is_error() || plain.text == field.text) co_return false;
  co_return co_await has_plain_form(engine, key, rule);
}

io::Task<Target> prepare_write(Engine& engine, std::string_view key, const LiveRule& rule, Sequel sequel) {
  const Place place = place_of(rule, key);
  Target target;
  if (!rule.active && !rule.draining) {
    const auto deadline = co_await stays_plain(engine, key, rule);
    if (deadline) co_return Target{Standing::announced, *deadline};
  }
  if (!rule.migrated) target.standing = co_await move(engine, key, rule, sequel);
  if (target.standing == Standing::pinned) {
    const parts::ReplicaBarrier barrier{engine.sender()};
    const bool field_wins = co_await has_field(engine, place);
    if (!field_wins) co_return target;
    co_await retire(engine, key, rule, barrier, sequel);
    target.standing = Standing::field;
  }
  if (target.standing == Standing::field) co_await make_room(engine, place);
  co_return target;
}

Reply write_in_place(Engine& engine, Call call, const LiveRule& rule, Target target) {
  const cluster::Slot slot = cluster::slot_of(call.key());
  Command script =
      Command::eval(in_place_script, slot, 4, parts::stand_in(slot), call.key(), seal_of(rule, call.key()),
                    mirrors_in(rule, slot), parts::millis_of(target.deadline));
  script.add(has_wide_reply(call) ? "1" : "", call.words);
  resp::Frame reply = co_await run_script(engine, call, slot, std::move(script));
  if (reply == "-KEYFAN moved\r\n") co_await io::start_over();
  co_return std::move(reply);
}

io::Task<bool> drop_plain(Engine& engine, std::string_view key, const LiveRule& rule) {
  const bool dropped = co_await drop(engine, key, rule, std::string{});
  co_await void_claim(engine, key, rule);
  co_return dropped;
}

io::Task<std::optional<resp::Frame>> read_in_place(Engine& engine, Call call, const LiveRule& rule) {
  const bool was_plain = co_await has_plain_form(engine, call.key(), rule);
  if (!was_plain) co_return std::nullopt;
  resp::Frame reply = co_await cluster::frame(engine.sender(), as_sent(call));
  const bool field_wins = co_await has_field(engine, place_of(rule, call.key()));
  if (field_wins) co_return std::nullopt;
  // Otherwise the read may have come just after the key moved.
  const bool is_plain = co_await has_plain_form(engine, call.key(), rule);
  if (!is_plain) co_return std::nullopt;
  co_return std::move(reply);
}

}  // namespace keyfan::grouped
