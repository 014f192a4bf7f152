#include "forms/grouped/mirror.hpp"

#include <array>
#include <set>

#include "engine/permit.hpp"
#include "forms/grouped/object.hpp"
#include "rules/record_keeper.hpp"

namespace keyfan::grouped {
namespace {

using cluster::Command;
using cluster::Script;

/// How long a copy may land after the record still called its rule draining.
constexpr parts::Millis draining_time{2000};
static_assert(draining_time < rules::step_time);
constexpr int keys_per_batch = 1000;

const Script look_script{
    "no-writes",
#include "forms/grouped/mirror_look.lua.inc"
};
const Script read_script{
    "allow-oom",
#include "forms/grouped/mirror_read.lua.inc"
};
const Script write_script{
    "allow-oom",
#include "forms/grouped/mirror_write.lua.inc"
};
const Script forget_script{
    "allow-oom",
#include "forms/grouped/mirror_forget.lua.inc"
};

io::Task<resp::Value> look(Engine& engine, std::string_view key, const LiveRule& rule) {
  const cluster::Slot slot = cluster::slot_of(key);
  return cluster::call(engine.sender(), Command::eval(look_script, slot, 2, key, mirrors_in(rule, slot)));
}

/// When the field ends, by its own TTL or its object's, or -1; and then its value if it has one.
io::Task<std::vector<std::string>> read_field(Engine& engine, std::string_view key, const LiveRule& rule) {
  const Place place = place_of(rule, key);
  const bool is_split = may_be_split(engine, place);
  Command script = Command::eval(read_script, place.slot(), 2, place.object, moved_in(rule, place.slot()),
                                 place.field, key, is_split ? "1" : "");
  resp::Value read = co_await cluster::call(engine.sender(), std::move(script));
  if (is_split) {
    read.items[0] = co_await on_object(engine, "HGET", place);
    read.items[1] = co_await expiry_in_split(engine, "pexpiretime", place);
    if (read[1].integer == -2) read.items[0] = {};
  }
  std::vector<std::string> words{std::to_string(std::max<std::int64_t>(read[1].integer, -1))};
  if (!read[0].is_null()) words.push_back(std::move(read.items[0].text));
  co_return std::move(words);
}

/// The object's keys that have ever had a mirror.
io::Task<std::vector<std::string>> moved_keys_of(Engine& engine, std::string object, const LiveRule& rule) {
  const std::string list = moved_in(rule, cluster::slot_of(object));
  const std::string prefix = object + rule.layout.separator;
  std::vector<std::string> keys;
  for (std::string from = "[" + prefix;;) {
    Command range = Command::on_key("ZRANGE", list, from, "+", "BYLEX", "LIMIT", 0, keys_per_batch);
    const resp::Value page = co_await cluster::call(engine.sender(), std::move(range));
    for (const resp::Value& key : page.items) {
      if (!key.text.starts_with(prefix)) co_return std::move(keys);
      if (place_of(rule, key.text).object == object) keys.push_back(key.text);
    }
    if (std::ssize(page.items) < keys_per_batch) co_return std::move(keys);
    from = "(" + page.items.back().text;
  }
}

/// How far apart the fields of a command lie among its words, if it changes no others.
std::optional<std::size_t> field_step(const Call& call) {
  if (call.spec == nullptr) return std::nullopt;
  constexpr std::array<std::string_view, 5> pairs{"hincrby", "hincrbyfloat", "hmset", "hset", "hsetnx"};
  if (std::ranges::count(pairs, call.spec->name) > 0) return 2;
  return call.spec->name == "hdel" ? std::optional<std::size_t>{1} : std::nullopt;
}

io::Task<> mirror_object(Engine& engine, Call call, std::string object, const LiveRule& rule) {
  std::set<std::string> keys;
  if (const auto step = field_step(call)) {
    for (std::size_t i = 2; i < call.words.size(); i += *step) {
      if (auto key = key_of(engine, rule, {object, call.words[i]})) keys.insert(std::move(*key));
    }
  } else {
    const std::vector<std::string> present = co_await keys_of(engine, object, rule);
    const std::vector<std::string> earlier = co_await moved_keys_of(engine, object, rule);
    keys.insert(present.begin(), present.end());
    keys.insert(earlier.begin(), earlier.end());
  }
  // Where the rule has been removed meanwhile, the write counts as one to an ordinary hash.
  std::vector<io::Task<Mirrored>> copies;
  copies.reserve(keys.size());
  for (const std::string& key : keys) copies.push_back(mirror(engine, key, rule, true));
  co_await io::all(std::move(copies));
  co_return {};
}

bool drains(const LiveRule& rule) { return rule.draining && groups(&rule); }

/// A string command on a grouped key leaves the hash of that name alone.
bool may_write_object(const Engine& engine, const Call& call, const cluster::KeyPosition& key) {
  const std::string_view name = call.words[key.word];
  return key.written && engine.rules()->may_be_object(name) &&
         (field_step(call) || !groups(engine.rules()->find(name)));
}

io::Task<> forget(Engine& engine, std::string key, const LiveRule& rule) {
  const cluster::Slot slot = cluster::slot_of(key);
  const parts::NodeTime now = co_await time_beside(engine, key);
  const auto state = co_await recorded_state(engine, rule, key);
  if (state != rules::RuleState::active && state != rules::RuleState::removed) co_await io::start_over();
  Command script =
      Command::eval(forget_script, slot, 3, key, mirrors_in(rule, slot), parts::stand_in(slot),
                    parts::millis_of(now + draining_time), state == rules::RuleState::active ? "1" : "");
  const resp::Value forgotten = co_await cluster::call(engine.sender(), std::move(script));
  if (forgotten.is_null()) co_await io::start_over();
  co_return {};
}

/// A removed rule never comes back, so its notes can go at any time, and all at once.
io::Task<> clear_slot(Engine& engine, const LiveRule& rule, cluster::Slot slot, bool is_removed) {
  const std::string mirrors = mirrors_in(rule, slot);
  if (is_removed) co_await cluster::call(engine.sender(), Command{slot, "UNLINK", mirrors});
  for (std::string cursor = "0"; !is_removed;) {
    const resp::Value page = co_await cluster::call(
        engine.sender(), Command{slot, "HSCAN", mirrors, cursor, "COUNT", keys_per_batch});
    std::vector<io::Task<>> keys;
    for (std::size_t i = 0; i < page[1].items.size(); i += 2)
      keys.push_back(forget(engine, page[1][i].text, rule));
    co_await io::all(std::move(keys));
    cursor = page[0].text;
    if (cursor == "0") break;
  }
  co_await cluster::call(engine.sender(), Command{slot, "UNLINK", moved_in(rule, slot)});
  co_return {};
}

}  // namespace

io::Task<std::optional<Draining>> check_draining(Engine& engine, std::string_view key, const LiveRule& rule) {
  const resp::Value seen = co_await look(engine, key, rule);
  const auto state = co_await recorded_state(engine, rule, key);
  if (state == rules::RuleState::removed) co_return std::nullopt;
  Draining draining{parts::node_time(seen[0].integer) + draining_time, seen[2].text,
                    state == rules::RuleState::active};
  co_return std::move(draining);
}

io::Task<Mirrored> mirror(Engine& engine, std::string_view key, const LiveRule& rule, bool wrote,
                          std::optional<Draining> checked) {
  const cluster::Slot slot = cluster::slot_of(key);
  // From the first refusal, so that a copy which stalled gets another try.
  std::optional<parts::Patience> patience;
  for (;;) {
    if (!checked) checked = co_await check_draining(engine, key, rule);
    if (!checked) co_return Mirrored::removed;
    if (checked->is_active) co_return Mirrored::needless;
    const resp::Value seen = co_await look(engine, key, rule);
    const std::vector<std::string> field = co_await read_field(engine, key, rule);
    Command script = Command::eval(write_script, slot, 3, key, mirrors_in(rule, slot), parts::stand_in(slot));
    script.add(seen[1].text, parts::millis_of(checked->until), checked->state, wrote ? "1" : "", field);
    const resp::Value outcome = co_await cluster::call(engine.sender(), std::move(script));
    if (outcome.text == "same") co_return Mirrored::same;
    if (outcome.text == "changed") co_return Mirrored::changed;
    if (outcome.text == "object") co_return Mirrored::object;
    if (outcome.text == "unsure") checked.reset();
    if (!patience) patience.emplace(engine.sender());
    co_await patience->wait();
  }
}

io::Task<bool> is_mirror(Engine& engine, std::string_view key, const LiveRule& rule) {
  Command question = Command::on_key("HEXISTS", mirrors_in(rule, cluster::slot_of(key)), key);
  const resp::Value noted = co_await cluster::call(engine.sender(), std::move(question));
  co_return noted.integer == 1;
}

bool writes_draining_object(const Call& call, const RuleSet& rules) {
  const auto is_object = [&](const cluster::KeyPosition& key) {
    return key.written && rules.may_be_object(call.words[key.word]);
  };
  return std::ranges::any_of(call.keys, is_object) && std::ranges::any_of(rules.all(), drains);
}

io::Task<> mirror_objects(Engine& engine, Call call) {
  const auto rules = engine.rules();
  std::vector<io::Task<>> objects;
  for (const LiveRule& rule : rules->all()) {
    if (!drains(rule)) continue;
    for (const cluster::KeyPosition& key : call.keys) {
      if (may_write_object(engine, call, key))
        objects.push_back(mirror_object(engine, call, std::string{call.words[key.word]}, rule));
    }
  }
  co_await io::all(std::move(objects));
  co_return {};
}

io::Task<> clear_mirrors(Engine& engine, const LiveRule& rule) {
  rules::Reading reading = co_await rules::read_record(engine.sender());
  if (!reading.record) co_await io::fail(reading.record.failure);
  const auto recorded = std::ranges::find(reading.record->rules, rule.number, &rules::RecordedRule::number);
  if (recorded == reading.record->rules.end()) co_return {};
  const bool is_removed = recorded->state == rules::RuleState::removed;
  if (!is_removed && recorded->state != rules::RuleState::active) co_return {};
  std::vector<io::Task<>> slots;
  slots.reserve(cluster::slot_count);
  for (std::uint32_t number = 0; number < cluster::slot_count; ++number)
    slots.push_back(clear_slot(engine, rule, cluster::slot_numbered(number), is_removed));
  co_await io::all(std::move(slots), cluster::default_window);
  co_return {};
}

}  // namespace keyfan::grouped
