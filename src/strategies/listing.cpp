#include "strategies/listing.hpp"

#include "config/glob.hpp"
#include "strategies/grouped/object.hpp"
#include "strategies/packed/buckets.hpp"
#include "strategies/packed/slots.hpp"

namespace keyfan::strategies::listing {
namespace {

using cluster::Command;

/// What TYPE would tell a client about a name that holds a stream.
io::Task<std::string> type_behind(parts::Store& store, std::string key) {
  parts::Seen seen = co_await store.look(key);
  if (seen->descriptor && seen->descriptor->state == parts::State::dying) {
    if (!seen->descriptor->successor) co_return "none";
    seen = co_await store.open(key);
  }
  co_return seen->expired() ? std::string{"none"} : seen->type;
}

/// Those of the names that are keys themselves.
io::Task<std::vector<std::string>> own_keys(Engine& engine, std::vector<std::string> names,
                                            std::optional<std::string_view> type) {
  const auto may_be_split = [rules = engine.rules()](std::string_view key) {
    const LiveRule* rule = rules->find(key);
    return rule != nullptr && strategy_of(*rule).splits;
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
      looks.push_back(type_behind(engine.store(), doubtful[i]));
      streams.push_back(std::move(doubtful[i]));
    } else {
      keep_if_wanted(doubtful[i], types[i].text);
    }
  }
  const auto logical_types = co_await io::all(std::move(looks));
  for (std::size_t i = 0; i < streams.size(); ++i) keep_if_wanted(streams[i], logical_types[i]);
  co_return std::move(keys);
}

bool takes_strings(const Filter& filter) { return !filter.type || resp::is(*filter.type, "string"); }

std::string start_of(const Filter& filter) { return config::split_glob(filter.match.value_or("*")).prefix; }

io::Task<Page> scan(Engine& engine, Command command) {
  command.via(cluster::Line::bulk);
  resp::Value reply = co_await cluster::call(engine.sender(), std::move(command));
  Page found{.cursor = resp::to_number<std::uint64_t>(reply[0].text).value_or(0)};
  for (resp::Value& name : reply.items.at(1).items) found.keys.push_back(std::move(name.text));
  co_return std::move(found);
}

io::Task<Page> names_page(Engine& engine, Command command, Filter filter) {
  if (filter.match) command.add("MATCH", *filter.match);
  if (filter.type && !may_split(engine)) command.add("TYPE", *std::exchange(filter.type, std::nullopt));
  Page found = co_await scan(engine, std::move(command));
  found.keys = co_await packed::without_those_of_slots(engine, std::move(found.keys));
  found.keys = co_await grouped::without_fields(engine, std::move(found.keys));
  found.keys = co_await own_keys(engine, std::move(found.keys), filter.type);
  co_return std::move(found);
}

io::Task<Page> objects_page(Engine& engine, Command command, Filter filter) {
  Page found = co_await scan(engine, std::move(command));
  const std::string start = start_of(filter);
  std::erase_if(found.keys, [&](const std::string& name) {
    return !name.starts_with(start) && !start.starts_with(name);
  });
  found.keys = co_await grouped::keys_in(engine, found.keys);
  co_return std::move(found);
}

}  // namespace

io::Task<std::vector<std::string>> logical_keys(Engine& engine, std::vector<std::string> names) {
  std::vector<std::string> keys = co_await packed::keys_in(engine, names);
  std::vector<std::string> more = co_await grouped::keys_in(engine, names);
  std::ranges::move(more, std::back_inserter(keys));
  more = co_await own_keys(engine, std::move(names), std::nullopt);
  std::ranges::move(more, std::back_inserter(keys));
  co_return std::move(keys);
}

std::vector<Lap> laps(const Engine& engine, const Filter& filter) {
  std::vector<Lap> all{Lap::names};
  if (packed::may_match(engine, filter.match)) all.push_back(Lap::slots);
  if (takes_strings(filter) && grouped::may_start_with(engine, start_of(filter))) all.push_back(Lap::objects);
  return all;
}

std::string holding_rules(const Engine& engine) {
  std::string numbers;
  for (const LiveRule& rule : engine.rules()->all()) {
    if (strategy_of(rule).packs) numbers += std::to_string(rule.number) + ' ';
  }
  return numbers;
}

io::Task<Page> page(Engine& engine, Stop stop, Lap lap, std::uint64_t cursor, std::int64_t count,
                    Filter filter) {
  Command command = Command::on_node(stop.node, "SCAN", cursor, "COUNT", count);
  if (lap == Lap::names) co_return co_await names_page(engine, std::move(command), filter);
  io::Task<Page> step = lap == Lap::slots ? packed::slots_page(engine, stop, cursor, count, filter.type)
                                          : objects_page(engine, std::move(command), filter);
  Page found = co_await std::move(step);
  if (filter.match && *filter.match != "*")
    std::erase_if(found.keys,
                  [&](const std::string& key) { return !config::glob_match(*filter.match, key); });
  co_return std::move(found);
}

bool may_split(const Engine& engine) {
  return std::ranges::any_of(engine.rules()->all(),
                             [](const LiveRule& rule) { return strategy_of(rule).splits; });
}

}  // namespace keyfan::strategies::listing
