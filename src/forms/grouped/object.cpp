#include "forms/grouped/object.hpp"

#include <set>

#include "config/glob.hpp"
#include "engine/dialect.hpp"
#include "forms/fields/field_form.hpp"

namespace keyfan::grouped {
namespace {

using cluster::Command;

constexpr int fields_per_batch = 1000;

/// A hash command, by way of the object's rule if that may have split it. Null if the object is no hash.
io::Task<resp::Value> ask(Engine& engine, std::vector<std::string> words, cluster::Line line) {
  Command native{cluster::slot_of(words[1]), words};
  native.via(line);
  const bool is_native = !may_be_split(engine, {.object = words[1]});
  Reply sending =
      is_native ? cluster::frame(engine.sender(), std::move(native)) : engine.step(std::move(words));
  const resp::Frame frame = co_await std::move(sending);
  resp::Value reply = resp::Value::parse(frame);
  if (reply.is_wrong_type()) co_return resp::Value{};
  if (reply.is_error()) co_await io::fail(reply.text);
  co_return std::move(reply);
}

bool may_start_with(const LiveRule& rule, std::string_view start) {
  return groups(&rule) && std::ranges::any_of(rule.match, [&](const std::string& glob) {
           const std::string prefix = config::split_glob(glob).prefix;
           return prefix.starts_with(start) || start.starts_with(prefix);
         });
}

}  // namespace

bool may_be_split(const Engine& engine, const Place& place) {
  const LiveRule* rule = engine.rules()->find(place.object);
  return rule != nullptr && form_of(*rule).splits;
}

bool takes_natively(const Engine& engine, const Place& place, bool writes, bool adds) {
  const LiveRule* rule = engine.rules()->find(place.object);
  if (rule == nullptr) return true;
  const Form& form = form_of(*rule);
  if (form.splits || (writes && form.copies)) return false;
  return !adds || (groups(rule) && rule->migrated);
}

Command object_script(const Engine& engine, const cluster::Script& script, std::string_view first,
                      const Place& place) {
  if (const auto packed = bucket_place(*engine.rules(), place.object))
    return Command::eval(script, place.slot(), 3, first, place.object, packed->hash, packed->field);
  return Command::eval(script, place.slot(), 2, first, place.object, "");
}

io::Task<resp::Value> on_object(Engine& engine, std::string_view name, Place place) {
  return ask(engine, {std::string{name}, std::string{place.object}, std::string{place.field}},
             cluster::Line::resp2);
}

io::Task<resp::Value> expiry_in_split(Engine& engine, std::string name, Place place) {
  std::vector<std::string> words{name, std::string{place.object}};
  resp::Value whole = co_await ask(engine, words, cluster::Line::resp2);
  if (!fields_may_expire(engine)) co_return std::move(whole);
  words[0] = "h" + name;
  words.insert(words.end(), {"FIELDS", "1", std::string{place.field}});
  const resp::Value own = co_await ask(engine, std::move(words), cluster::Line::resp2);
  if (own[0].is_null() || own[0].integer == -1) co_return std::move(whole);
  if (whole.integer == -1 || own[0].integer < whole.integer) whole = own[0];
  co_return std::move(whole);
}

std::optional<std::string> key_of(const Engine& engine, const LiveRule& rule, const Place& place) {
  std::string key = std::string{place.object}.append(rule.layout.separator).append(place.field);
  const LiveRule* its_rule = engine.rules()->find(key);
  if (its_rule == nullptr || its_rule->number != rule.number || place_of(rule, key).object != place.object)
    return std::nullopt;
  return key;
}

io::Task<std::vector<std::string>> keys_of(Engine& engine, std::string object, const LiveRule& rule) {
  std::set<std::string> keys;  // HSCAN may repeat a field.
  std::string cursor = "0";
  do {
    std::vector<std::string> scan{"HSCAN", object, cursor, "COUNT", std::to_string(fields_per_batch)};
    const resp::Value page = co_await ask(engine, std::move(scan), cluster::Line::bulk);
    if (page.is_null()) break;
    for (std::size_t i = 0; i < page[1].items.size(); i += 2) {
      if (auto key = key_of(engine, rule, {object, page[1][i].text})) keys.insert(std::move(*key));
    }
    cursor = page[0].text;
  } while (cursor != "0");
  co_return std::vector<std::string>(keys.begin(), keys.end());
}

io::Task<std::vector<std::string>> keys_in(Engine& engine, std::span<const std::string> names) {
  const auto rules = engine.rules();
  std::vector<io::Task<std::vector<std::string>>> reads;
  for (const LiveRule& rule : rules->all()) {
    if (!groups(&rule)) continue;
    for (const std::string& name : names) {
      if (!name.starts_with(parts::reserved_prefix) && may_start_with(rule, name + rule.layout.separator))
        reads.push_back(keys_of(engine, name, rule));
    }
  }
  auto objects = co_await io::all(std::move(reads));
  std::vector<std::string> keys;
  for (std::vector<std::string>& some : objects) std::ranges::move(some, std::back_inserter(keys));
  co_return std::move(keys);
}

io::Task<std::vector<std::string>> without_fields(Engine& engine, std::vector<std::string> names) {
  const auto rules = engine.rules();
  const auto is_plain = [&](const std::string& name) {
    return name.starts_with(parts::reserved_prefix) || !groups(rules->find(name));
  };
  const auto doubtful = std::ranges::partition(names, is_plain);
  std::vector<io::Task<resp::Value>> questions;
  for (const std::string& name : doubtful)
    questions.push_back(on_object(engine, "HEXISTS", place_of(*rules->find(name), name)));
  const auto answers = co_await io::all(std::move(questions));
  std::size_t kept = names.size() - answers.size();
  for (std::size_t i = 0, first = kept; i < answers.size(); ++i) {
    if (answers[i].integer != 1) std::swap(names[kept++], names[first + i]);
  }
  names.resize(kept);
  co_return std::move(names);
}

bool may_start_with(const Engine& engine, std::string_view start) {
  return std::ranges::any_of(engine.rules()->all(),
                             [&](const LiveRule& rule) { return may_start_with(rule, start); });
}

}  // namespace keyfan::grouped
