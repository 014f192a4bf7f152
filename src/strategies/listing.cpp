#include "strategies/listing.hpp"

#include "config/glob.hpp"
#include "strategies/grouped/object.hpp"
#include "strategies/packed/buckets.hpp"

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

}  // namespace

bool may_split(const Engine& engine) {
  return std::ranges::any_of(engine.rules()->all(),
                             [](const LiveRule& rule) { return strategy_of(rule).splits; });
}

io::Task<std::vector<std::string>> logical_keys(Engine& engine, std::vector<std::string> names,
                                                std::optional<std::string_view> type) {
  const auto may_be_split = [rules = engine.rules()](std::string_view key) {
    const LiveRule* rule = rules->find(key);
    return rule != nullptr && strategy_of(*rule).splits;
  };
  std::vector<std::string> keys;
  if (!type || resp::is(*type, "string")) {
    keys = co_await packed::keys_in(engine, names);
    std::vector<std::string> fields = co_await grouped::keys_in(engine, names);
    std::ranges::move(fields, std::back_inserter(keys));
  }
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

io::Task<Page> page(Engine& engine, config::Address node, std::uint64_t cursor, std::int64_t count,
                    Filter filter) {
  Command scan = Command::on_node(node, "SCAN", cursor, "COUNT", count);
  // A node would judge buckets and objects by their own names and type.
  const std::string start = config::split_glob(filter.match.value_or("*")).prefix;
  const bool needs_objects = grouped::may_start_with(engine, start);
  const bool needs_buckets = needs_objects || packed::may_match(engine, filter.match);
  if (filter.match && !needs_buckets) scan.add("MATCH", *filter.match);
  if (filter.type && !may_split(engine) && !needs_buckets) {
    scan.add("TYPE", *filter.type);
    filter.type.reset();
  }
  scan.via(cluster::Line::bulk);
  resp::Value reply = co_await cluster::call(engine.sender(), std::move(scan));
  std::vector<std::string> names;
  const auto is_unwanted = [&](std::string_view key) {
    return needs_buckets && filter.match && *filter.match != "*" && !config::glob_match(*filter.match, key);
  };
  const auto may_hold_wanted = [&](std::string_view name) {
    return needs_objects && (name.starts_with(start) || start.starts_with(name));
  };
  for (resp::Value& name : reply.items.at(1).items) {
    if (name.text.starts_with(parts::reserved_prefix) ? needs_buckets
                                                      : may_hold_wanted(name.text) || !is_unwanted(name.text))
      names.push_back(std::move(name.text));
  }
  Page result;
  result.cursor = resp::to_number<std::uint64_t>(reply[0].text).value_or(0);
  result.keys = co_await logical_keys(engine, std::move(names), filter.type);
  std::erase_if(result.keys, is_unwanted);
  co_return std::move(result);
}

}  // namespace keyfan::strategies::listing
