#include "forms/grouped/grouped.hpp"

#include <array>

#include "engine/dialect.hpp"
#include "engine/events/announce.hpp"
#include "forms/grouped/draining.hpp"
#include "forms/grouped/field.hpp"
#include "forms/grouped/kept_field.hpp"
#include "forms/grouped/mirror.hpp"
#include "forms/grouped/object.hpp"
#include "forms/grouped/overwrite.hpp"
#include "forms/grouped/plain_form.hpp"
#include "forms/grouped/stand_in.hpp"
#include "forms/splitting/plain.hpp"
#include "io/log.hpp"
#include "resp/framer.hpp"

namespace keyfan::grouped {
namespace {

using cluster::Command;

constexpr std::string_view only_strings = "a grouped key is a field of a hash, so it can only be a string";
constexpr std::string_view unfit_object =
    "the name before its last separator holds another type than a hash, or a hash that would make it expire";

bool sets_expiry(const Call& call) {
  constexpr std::array<std::string_view, 6> names{"expire",    "expireat", "pexpire",
                                                  "pexpireat", "setex",    "psetex"};
  const std::string& name = call.spec->name;
  if (name != "set" && name != "getex") return std::ranges::count(names, name) > 0;
  for (std::size_t at = name == "set" ? 3 : 2; at < call.words.size(); ++at) {
    const auto is = [word = call.words[at]](std::string_view option) { return is_option(word, option); };
    if (is("ex") || is("px") || is("exat") || is("pxat")) return true;
    if (is("ifeq") || is("ifne")) ++at;  // Any value may follow.
  }
  return false;
}

bool is_for_strings(const Call& call) {
  const CommandSpec& spec = *call.spec;
  return spec.kind == parts::Kind::string || (spec.access == Access::keyspace && spec.name != "dump");
}

/// The places of the command's keys, if they are all of one object; otherwise none.
std::vector<Place> in_one_object(const RuleSet& rules, const Call& call, bool must_be_migrated) {
  std::vector<Place> places;
  for (const cluster::KeyPosition& key : call.keys) {
    const LiveRule* rule = rules.find(call.words[key.word]);
    if (!groups(rule) || (must_be_migrated && !rule->migrated)) return {};
    places.push_back(place_of(*rule, call.words[key.word]));
    if (places.back().object != places.front().object) return {};
  }
  return places;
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
  if (call.spec->name != "type" || reply != "+none\r\n") co_return std::move(reply);
  resp::Frame own_type = co_await cluster::frame(engine.sender(), as_sent(call));
  co_return own_type == "+hash\r\n" ? own_type : reply;
}

Reply write(Engine& engine, Call call, const LiveRule& rule) {
  const bool may_delete = deletes(call) || call.spec->name.find("del") != std::string::npos;
  const Sequel sequel = may_delete ? Sequel::deletion : Sequel::change;
  const Target target = co_await prepare_write(engine, call.key(), rule, sequel);
  if (target.standing == Standing::announced || target.standing == Standing::pinned)
    co_return co_await write_in_place(engine, call, rule, target);
  bool dropped = false;
  if (target.standing == Standing::blocked) {
    if (!deletes(call)) co_return resp::error(refusal_text(call, rule, unfit_object));
    dropped = co_await drop_plain(engine, call.key(), rule);
    co_await io::took_effect(dropped);
  }
  resp::Frame reply = co_await on_field(engine, call, place_of(rule, call.key()));
  if (reply == no_hash) co_return resp::error(refusal_text(call, rule, unfit_object));
  co_return dropped && !resp::is_error(reply) ? resp::integer(1) : std::move(reply);
}

/// MGET and MSET are one command on one migrated object; these and their like otherwise go key by key.
Reply in_pieces(Engine& engine, Call call) {
  const bool sets = call.spec->name == "mset";
  const bool may_go_whole = (sets ? call.words.size() % 2 == 1 : call.spec->name == "mget") &&
                            call.words.size() <= splitting::most_guarded_words;
  const std::vector<Place> places =
      may_go_whole ? in_one_object(*engine.rules(), call, true) : std::vector<Place>{};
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
  co_return co_await call.spec->across(engine, call);
}

Reply msetnx(Engine& engine, Call call) {
  if (call.keys.size() == 1) {
    events::note(engine, call, events::Teller::steps);
    std::vector<std::string> words{"SETNX", std::string{call.key()}, std::string{call.words[2]}};
    co_return co_await engine.step(std::move(words));
  }
  const auto rules = engine.rules();
  std::vector<Place> places = in_one_object(*engine.rules(), call, false);
  if (places.empty()) co_await io::fail(io::not_run("the rules of its keys have changed"));
  std::vector<io::Task<Target>> moves;
  moves.reserve(call.keys.size());
  for (std::size_t i = 0; i < call.keys.size(); ++i)
    moves.push_back(prepare_write(engine, call.key(i), *rules->find(call.key(i))));
  const std::vector<Target> targets = co_await io::all(std::move(moves));
  for (const Target& target : targets) {
    if (target.standing == Standing::announced) co_await io::start_over();
    if (target.standing != Standing::field) co_return resp::integer(0);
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

class GroupedForm final : public HostedForm {
 public:
  GroupedForm() : HostedForm(config::Strategy::grouped_strings) {}

  [[nodiscard]] std::string_view refusal(const Call& call, const RuleSet& rules) const override {
    const std::string& name = call.spec->name;
    if (call.spec->is(Trait::script)) return "it would not find a grouped key under its name";
    if (!is_for_strings(call)) {
      const bool only_looks = call.keys.size() == 1 && (call.spec->read_only || name == "hdel");
      return only_looks ? std::string_view{} : only_strings;
    }
    if (sets_expiry(call)) return "a grouped key is a field of a hash, so it cannot have a TTL of its own";
    const bool has_pieces = call.spec->scatter != nullptr || name == "bitop";
    if (!has_pieces && call.words.size() > splitting::most_guarded_words)
      return "it has more than 7,000 arguments";
    if (!has_pieces && call.keys.size() > 1 && name != "lcs") {
      if (name != "msetnx") return "it cannot take several keys there";
      if (in_one_object(rules, call, false).empty()) return "it is atomic only on the keys of one object";
    }
    if (call.spec->read_only || deletes(call)) return {};
    for (const cluster::KeyPosition& key : call.keys) {
      const LiveRule* rule = key.written ? rules.find(call.words[key.word]) : nullptr;
      if (groups(rule) && traits_of(rules.find(host(*rule, call.words[key.word]))).splits)
        return "the name before its last separator is under a splitting rule; write to that hash itself";
    }
    return {};
  }

  [[nodiscard]] std::string_view host(const LiveRule& rule, std::string_view key) const override {
    return place_of(rule, key).object;
  }

  /// A key's name may be an object's too. As a string's, it holds only what is on its way to or from a field.
  [[nodiscard]] bool mutes(std::string_view event) const override {
    return !event.starts_with('h') && event != "expired" && event != "evicted";
  }

  bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) const override {
    if (events::concern(engine, call)) return false;
    if (!rule.migrated || !field_shortcut(engine, call, place_of(rule, call.key()), shortcut)) return false;
    if (!call.spec->read_only) shortcut.trusted_until = engine.recent + landing_time;
    return true;
  }

  Reply execute(Engine& engine, Call call, const LiveRule& rule) const override {
    if (!is_for_strings(call)) return on_other_type(engine, call, rule);
    return keep_mirrors(engine, call, rule,
                        call.spec->read_only ? read(engine, call, rule) : write(engine, call, rule));
  }

  Reply execute_together(Engine& engine, Call call) const override {
    const std::string& name = call.spec->name;
    if (name == "bitop") return execute_apart(engine, call);
    if (name == "msetnx") {
      const LiveRule* rule = engine.rules()->find(call.key());
      if (call.keys.size() == 1 || !groups(rule)) return msetnx(engine, call);
      return keep_mirrors(engine, call, *rule, msetnx(engine, call));
    }
    if (name == "lcs") return lcs(engine, call);
    if (call.keys.size() == 1 && call.spec->scatter == nullptr)
      return execute(engine, call, *engine.rules()->find(call.key()));
    if (call.spec->scatter != nullptr) return in_pieces(engine, call);
    return io::ready(resp::error(io::not_run("the rules of its keys have changed")));
  }

  io::Task<bool> move_in(Engine& engine, std::string key, const LiveRule& rule,
                         bool /*is_forced*/) const override {
    const Standing standing = co_await move(engine, key, rule);
    co_return standing == Standing::field;
  }

  io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule) const override {
    const Mirrored outcome = co_await mirror(engine, key, rule, false);
    if (outcome == Mirrored::object) {
      co_await io::fail(
          io::quoted(key) +
          " is both a grouped string and a hash, and only one can have the name; delete either");
    }
    co_return outcome == Mirrored::changed;
  }

  [[nodiscard]] std::vector<std::string> touches(const Call& /*call*/, const LiveRule& rule,
                                                 const parts::Sighting& seen) const override {
    std::vector<std::string> names{std::string{place_of(rule, seen.key).object}};
    if (!rule.migrated) names.push_back(seen.key);
    return names;
  }

  [[nodiscard]] std::optional<FieldForm::Place> place(const LiveRule& rule,
                                                      std::string_view key) const override {
    const grouped::Place spot = place_of(rule, key);
    return FieldForm::Place{std::string{spot.object}, spot.field};
  }

  io::Task<Names> keys_in(Engine& engine, std::span<const std::string> names) const override {
    return grouped::keys_in(engine, names);
  }
  [[nodiscard]] bool has_lap(const Engine& engine, const listing::Filter& filter) const override {
    return (!filter.type || resp::is(*filter.type, "string")) && may_start_with(engine, filter.start());
  }
  io::Task<listing::Page> lap(Engine& engine, listing::Stop stop, std::uint64_t cursor, std::int64_t count,
                              listing::Filter filter) const override {
    Command scan = Command::on_node(stop.node, "SCAN", cursor, "COUNT", count);
    listing::Page found = co_await listing::scan(engine, std::move(scan));
    const std::string start = filter.start();
    std::erase_if(found.keys, [&](const std::string& name) {
      return !name.starts_with(start) && !start.starts_with(name);
    });
    found.keys = co_await grouped::keys_in(engine, found.keys);
    co_return std::move(found);
  }
  io::Task<Names> without_those_of_lap(Engine& engine, Names names) const override {
    return without_fields(engine, std::move(names));
  }

  io::Task<bool> prepare_field(Engine& engine, std::string key, const LiveRule& rule) const override {
    const Target target = co_await prepare_write(engine, key, rule);
    co_return target.standing == Standing::field;
  }
  io::Task<resp::Value> on_field(Engine& engine, std::string_view name, std::string_view key,
                                 const LiveRule& rule) const override {
    return on_object(engine, name, place_of(rule, key));
  }
  io::Task<bool> is_in_conflict(Engine& engine, std::string_view key, const LiveRule& rule) const override {
    return grouped::is_in_conflict(engine, key, rule);
  }
  io::Task<bool> drop_field(Engine& engine, std::string_view key, const LiveRule& rule,
                            parts::NodeTime until) const override {
    return drop_kept_field(engine, place_of(rule, key), until);
  }
  io::Task<> clear_after_draining(Engine& engine, const LiveRule& rule) const override {
    return clear_mirrors(engine, rule);
  }

  [[nodiscard]] bool may_erase(const Call& call, const RuleSet& rules) const override {
    return may_overwrite(call, rules);
  }
  [[nodiscard]] std::string erasure_error(const Call& call, const RuleSet& rules) const override {
    return overwrite_refusal(call, rules);
  }
  [[nodiscard]] std::optional<Command> guarded(const Call& call, const RuleSet& rules) const override {
    return sparing_objects(call, rules);
  }
  io::Task<> check(Engine& engine, Call call) const override { return spare_objects(engine, call); }
  [[nodiscard]] bool must_follow(const Call& call, const RuleSet& rules) const override {
    return writes_draining_object(call, rules);
  }
  io::Task<> follow(Engine& engine, Call call) const override { return mirror_objects(engine, call); }
};

}  // namespace

const HostedForm& form() {
  static const GroupedForm one;
  return one;
}

}  // namespace keyfan::grouped
