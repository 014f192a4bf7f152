#include "strategies/grouped/grouped.hpp"

#include <array>

#include "cluster/errors.hpp"
#include "io/log.hpp"
#include "resp/framer.hpp"
#include "strategies/chunked/chunked.hpp"
#include "strategies/dialect.hpp"
#include "strategies/events/announce.hpp"
#include "strategies/grouped/draining.hpp"
#include "strategies/grouped/field.hpp"
#include "strategies/grouped/mirror.hpp"
#include "strategies/grouped/object.hpp"
#include "strategies/grouped/plain_form.hpp"
#include "strategies/grouped/stand_in.hpp"
#include "strategies/packed/packed.hpp"
#include "strategies/plain.hpp"
#include "strategies/refusal.hpp"
#include "strategies/several_keys.hpp"

namespace keyfan::strategies::grouped {
namespace {

using cluster::Command;

constexpr std::string_view only_strings = "a grouped key is a field of a hash, so it can only be a string";
constexpr std::string_view unfit_object =
    "the name before its last separator holds another type than a hash, or a hash that would make it expire";

bool sets_expiry(const Call& call) {
  constexpr std::array<std::string_view, 6> names{"expire",    "expireat", "pexpire",
                                                  "pexpireat", "setex",    "psetex"};
  const std::string& name = call.info->name;
  if (name != "set" && name != "getex") return std::ranges::count(names, name) > 0;
  for (std::size_t at = name == "set" ? 3 : 2; at < call.words.size(); ++at) {
    const auto is = [word = call.words[at]](std::string_view option) { return is_option(word, option); };
    if (is("ex") || is("px") || is("exat") || is("pxat")) return true;
    if (is("ifeq") || is("ifne")) ++at;  // Any value may follow.
  }
  return false;
}

bool is_for_strings(const Engine& engine, const Call& call) {
  const Plan& plan = engine.plan(call);
  return plan.kind == parts::Kind::string || plan.access == Access::keyspace;
}

/// The places of the command's keys, if they are all of one object; otherwise none.
std::vector<Place> in_one_object(const Engine& engine, const Call& call, bool must_be_migrated) {
  std::vector<Place> places;
  for (const cluster::KeyPosition& key : call.keys) {
    const LiveRule* rule = engine.rules()->find(call.words[key.word]);
    if (!groups(rule) || (must_be_migrated && !rule->migrated)) return {};
    places.push_back(place_of(*rule, call.words[key.word]));
    if (places.back().object != places.front().object) return {};
  }
  return places;
}

bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) {
  if (events::concern(engine, call)) return false;
  if (!rule.migrated || !field_shortcut(engine, call, place_of(rule, call.key()), shortcut)) return false;
  if (!call.info->read_only) shortcut.trusted_until = engine.recent + landing_time;
  return true;
}

/// The rule makes no key of another type, but hides none that is there: an older one, or an object.
Reply on_other_type(Engine& engine, Call call, const LiveRule& rule) {
  const resp::Value type = co_await cluster::call(engine.sender(), Command::on_key("TYPE", call.key()));
  if (type.text == "none" || type.text == "string")
    co_return resp::error(refusal_text(call, rule, only_strings));
  co_return co_await cluster::frame(engine.sender(), as_sent(call));
}

Reply read(Engine& engine, Call call, const LiveRule& rule) {
  if (!rule.migrated) {
    auto reply = co_await read_in_place(engine, call, rule);
    if (reply) co_return std::move(*reply);
  }
  resp::Frame reply = co_await on_field(engine, call, place_of(rule, call.key()));
  if (call.info->name != "type" || reply != "+none\r\n") co_return std::move(reply);
  resp::Frame own_type = co_await cluster::frame(engine.sender(), as_sent(call));
  co_return own_type == "+hash\r\n" ? own_type : reply;
}

Reply write(Engine& engine, Call call, const LiveRule& rule) {
  const bool may_delete = deletes(call) || call.info->name.find("del") != std::string::npos;
  const Sequel sequel = may_delete ? Sequel::deletion : Sequel::change;
  const Target target = co_await prepare_write(engine, call.key(), rule, sequel);
  if (target.form == Form::announced || target.form == Form::pinned)
    co_return co_await write_in_place(engine, call, rule, target);
  bool dropped = false;
  if (target.form == Form::blocked) {
    if (!deletes(call)) co_return resp::error(refusal_text(call, rule, unfit_object));
    dropped = co_await drop_plain(engine, call.key(), rule);
  }
  resp::Frame reply = co_await on_field(engine, call, place_of(rule, call.key()));
  if (reply == no_hash) co_return resp::error(refusal_text(call, rule, unfit_object));
  if (!dropped) co_return std::move(reply);
  co_return resp::is_error(reply) ? resp::error(cluster::after_effect(resp::payload(reply)))
                                  : resp::integer(1);
}

Reply execute(Engine& engine, Call call, const LiveRule& rule) {
  if (!is_for_strings(engine, call)) return on_other_type(engine, call, rule);
  return keep_mirrors(engine, call, rule,
                      call.info->read_only ? read(engine, call, rule) : write(engine, call, rule));
}

/// MGET and MSET are one command on one migrated object; these and their like otherwise go key by key.
Reply in_pieces(Engine& engine, Call call) {
  const bool sets = call.info->name == "mset";
  const bool may_go_whole = (sets ? call.words.size() % 2 == 1 : call.info->name == "mget") &&
                            call.words.size() <= splitting::most_guarded_words;
  const std::vector<Place> places = may_go_whole ? in_one_object(engine, call, true) : std::vector<Place>{};
  if (!places.empty() && takes_natively(engine, places[0], sets, sets)) {
    Command command = Command::on_key(sets ? "HMSET" : "HMGET", places[0].object);
    for (std::size_t i = 0; i < places.size(); ++i) {
      command.add(places[i].field);
      if (sets) command.add(call.words[2 * i + 2]);
    }
    command.speaking(call.protocol);
    const auto rules = engine.rules();
    resp::Frame reply = co_await keep_mirrors(engine, call, *rules->find(call.key()),
                                              cluster::frame(engine.sender(), std::move(command)));
    if (!resp::is_wrong_type(reply)) co_return std::move(reply);
  }
  co_return co_await scatter(engine, call);
}

Reply msetnx(Engine& engine, Call call) {
  if (call.keys.size() == 1) {
    events::note(engine, call, events::Teller::steps);
    std::vector<std::string> words{"SETNX", std::string{call.key()}, std::string{call.words[2]}};
    co_return co_await engine.step(std::move(words));
  }
  const auto rules = engine.rules();
  std::vector<Place> places = in_one_object(engine, call, false);
  if (places.empty()) co_await io::fail(cluster::not_run("the rules of its keys have changed"));
  std::vector<io::Task<Target>> moves;
  moves.reserve(call.keys.size());
  for (std::size_t i = 0; i < call.keys.size(); ++i)
    moves.push_back(prepare_write(engine, call.key(i), *rules->find(call.key(i))));
  const std::vector<Target> targets = co_await io::all(std::move(moves));
  for (const Target& target : targets) {
    if (target.form == Form::announced) co_await io::fail(std::string{parts::outdated});
    if (target.form != Form::field) co_return resp::integer(0);
  }
  resp::Frame reply = co_await add_all(engine, call, std::move(places));
  co_return reply == no_hash ? resp::error(refusal_text(call, *rules->find(call.key()), unfit_object))
                             : reply;
}

Reply lcs(Engine& engine, Call call) {
  std::vector<resp::Value> values;
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    std::vector<std::string> words{"GET", std::string{call.key(i)}};
    resp::Frame value = co_await engine.step(std::move(words));
    if (resp::is_wrong_type(value))
      co_return resp::error("ERR The specified keys must contain string values");
    if (resp::is_error(value)) co_return std::move(value);
    values.push_back(resp::Value::parse(value));
  }
  co_return co_await on_copies(engine, call, std::move(values));
}

io::Task<bool> move_in(Engine& engine, std::string key, const LiveRule& rule) {
  const Form form = co_await move(engine, key, rule);
  co_return form == Form::field;
}

io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule) {
  const Mirrored outcome = co_await mirror(engine, key, rule, false);
  if (outcome == Mirrored::object) {
    co_await io::fail(io::quoted(key) +
                      " is both a grouped string and a hash, and only one can have the name; delete either");
  }
  co_return outcome == Mirrored::changed;
}

std::vector<std::string> touches(const Call& /*call*/, const LiveRule& rule, const parts::Sighting& seen) {
  std::vector<std::string> names{std::string{place_of(rule, seen.key).object}};
  if (!rule.migrated) names.push_back(seen.key);
  return names;
}

}  // namespace

Strategy strategy() {
  return {.name = config::Strategy::grouped_strings,
          .shortcut = shortcut,
          .execute = execute,
          .packs = true,
          .move_in = move_in,
          .move_out = move_out,
          .touches = touches};
}

std::string_view refusal(const Engine& engine, const Call& call) {
  const std::string& name = call.info->name;
  if (!call.info->one_key && call.info->has("@scripting"))
    return "it would not find a grouped key under its name";
  if (!is_for_strings(engine, call)) {
    const bool only_looks = call.keys.size() == 1 && (call.info->read_only || name == "hdel");
    return only_looks ? std::string_view{} : only_strings;
  }
  if (sets_expiry(call)) return "a grouped key is a field of a hash, so it cannot have a TTL of its own";
  const bool has_pieces = scatter_for(name) != nullptr || name == "bitop";
  if (!has_pieces && call.words.size() > splitting::most_guarded_words)
    return "it has more than 7,000 arguments";
  if (!has_pieces && call.keys.size() > 1 && name != "lcs") {
    if (name != "msetnx") return "it cannot take several keys there";
    if (in_one_object(engine, call, false).empty()) return "it is atomic only on the keys of one object";
  }
  if (call.info->read_only || deletes(call)) return {};
  for (const cluster::KeyPosition& key : call.keys) {
    const LiveRule* rule = key.written ? engine.rules()->find(call.words[key.word]) : nullptr;
    if (groups(rule) && may_be_split(engine, place_of(*rule, call.words[key.word])))
      return "the name before its last separator is under a splitting rule; write to that hash itself";
  }
  return {};
}

bool has_key(const Engine& engine, const Call& call) {
  return std::ranges::any_of(call.keys, [&](const cluster::KeyPosition& key) {
    return groups(engine.rules()->find(call.words[key.word]));
  });
}

Reply execute_together(Engine& engine, Call call) {
  const std::string& name = call.info->name;
  if (name == "bitop") return packed::execute_apart(engine, call, chunked::bitop);
  if (name == "msetnx") {
    const LiveRule* rule = engine.rules()->find(call.key());
    if (call.keys.size() == 1 || !groups(rule)) return msetnx(engine, call);
    return keep_mirrors(engine, call, *rule, msetnx(engine, call));
  }
  if (name == "lcs") return lcs(engine, call);
  if (call.keys.size() == 1 && name != "mget" && name != "mset")
    return execute(engine, call, *engine.rules()->find(call.key()));
  if (scatter_for(name) != nullptr) return in_pieces(engine, call);
  return io::ready(resp::error(cluster::not_run("the rules of its keys have changed")));
}

}  // namespace keyfan::strategies::grouped
