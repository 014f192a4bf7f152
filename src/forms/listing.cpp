#include "forms/listing.hpp"

#include "config/glob.hpp"
#include "forms/splitting/split_form.hpp"

namespace keyfan::listing {
namespace {

using cluster::Command;

/// What TYPE would tell a client about a name that holds a stream.
io::Task<std::string> type_behind(Engine& engine, std::string key) {
  parts::Store& store = engine.store();
  parts::Seen seen = co_await store.look(key);
  if (seen->descriptor && seen->descriptor->state == parts::State::dying) {
    if (!seen->descriptor->successor) co_return "none";
    seen = co_await store.open(key);
  }
  if (seen->expired()) co_return "none";
  const Call look{engine.commands()->named("type")};
  const auto is_alive = co_await io::attempt(end_if_lapsed(engine, look, seen));
  if (is_alive.failure.is_outdated()) seen = co_await store.open(key);
  co_return seen->type;
}

/// Those of the names that are keys themselves.
io::Task<std::vector<std::string>> own_keys(Engine& engine, std::vector<std::string> names,
                                            std::optional<std::string_view> type) {
  const auto may_be_split = [rules = engine.rules()](std::string_view key) {
    const LiveRule* rule = rules->find(key);
    return rule != nullptr && form_of(*rule).splits;
  };
  std::vector<std::string> keys;
  std::vector<std::string> doubtful;
  std::vector<Command> questions;
  for (std::string& name : names) {
    if (name.starts_with(parts::reserved_prefix)) continue;
    const bool needs_type = type || may_be_split(name);
    if (needs_type) questions.push_back(Command::on_key("TYPE", name));
    (needs_type ? doubtful : keys).push_back(std::move(name));
  }
  const auto keep_if_wanted = [&](std::string& key, std::string_view its_type) {
    if (its_type != "none" && (!type || resp::upper_case(*type) == resp::upper_case(its_type)))
      keys.push_back(std::move(key));
  };

  const auto types = co_await cluster::call_all(engine.sender(), std::move(questions));
  std::vector<std::string> streams;
  std::vector<io::Task<std::string>> looks;
  for (std::size_t i = 0; i < doubtful.size(); ++i) {
    if (types[i].text == "stream" && may_be_split(doubtful[i])) {
      looks.push_back(type_behind(engine, doubtful[i]));
      streams.push_back(std::move(doubtful[i]));
    } else {
      keep_if_wanted(doubtful[i], types[i].text);
    }
  }
  const auto logical_types = co_await io::all(std::move(looks));
  for (std::size_t i = 0; i < streams.size(); ++i) keep_if_wanted(streams[i], logical_types[i]);
  co_return std::move(keys);
}

io::Task<Page> names_page(Engine& engine, Lap lap, Command command, Filter filter) {
  if (filter.match) command.add("MATCH", *filter.match);
  if (filter.type && !may_split(engine)) command.add("TYPE", *std::exchange(filter.type, std::nullopt));
  Page found = co_await scan(engine, std::move(command));
  if (lap == Lap::unpacked) {
    std::erase_if(found.keys, [&](const std::string& key) { return !bucket_place(*engine.rules(), key); });
  } else {
    for (const FieldForm* form : field_forms())
      found.keys = co_await form->without_those_of_lap(engine, std::move(found.keys));
  }
  found.keys = co_await own_keys(engine, std::move(found.keys), filter.type);
  co_return std::move(found);
}

}  // namespace

io::Task<std::vector<std::string>> logical_keys(Engine& engine, std::vector<std::string> names) {
  std::vector<std::string> keys;
  for (const FieldForm* form : field_forms()) {
    std::vector<std::string> fields = co_await form->keys_in(engine, names);
    std::ranges::move(fields, std::back_inserter(keys));
  }
  std::vector<std::string> own = co_await own_keys(engine, std::move(names), std::nullopt);
  std::ranges::move(own, std::back_inserter(keys));
  co_return std::move(keys);
}

std::vector<Lap> laps(const Engine& engine, const Filter& filter, bool with_unpacked) {
  std::vector<Lap> all{Lap::names};
  if (bucket_form().has_lap(engine, filter)) all.push_back(Lap::slots);
  if (all.size() > 1 && with_unpacked) all.push_back(Lap::unpacked);
  if (hosted_form().has_lap(engine, filter)) all.push_back(Lap::hosts);
  return all;
}

std::string holding_rules(const Engine& engine) {
  std::string numbers;
  for (const LiveRule& rule : engine.rules()->all()) {
    if (form_of(rule).packs) numbers += std::to_string(rule.number) + ' ';
  }
  return numbers;
}

io::Task<Page> page(Engine& engine, Stop stop, Lap lap, std::uint64_t cursor, std::int64_t count,
                    Filter filter) {
  if (lap == Lap::names || lap == Lap::unpacked) {
    Command command = Command::on_node(stop.node, "SCAN", cursor, "COUNT", count);
    co_return co_await names_page(engine, lap, std::move(command), filter);
  }
  const FieldForm& form = *field_forms()[lap == Lap::slots ? 0 : 1];
  Page found = co_await form.lap(engine, stop, cursor, count, filter);
  if (filter.match && *filter.match != "*")
    std::erase_if(found.keys,
                  [&](const std::string& key) { return !config::glob_match(*filter.match, key); });
  co_return std::move(found);
}

bool may_split(const Engine& engine) {
  return std::ranges::any_of(engine.rules()->all(),
                             [](const LiveRule& rule) { return form_of(rule).splits; });
}

}  // namespace keyfan::listing
