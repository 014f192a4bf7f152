#include "cluster/command_table.hpp"

#include <algorithm>
#include <bit>

#include "config/words.hpp"
#include "resp/framer.hpp"
#include "resp/value.hpp"

namespace keyfan::cluster {
namespace {

constexpr std::size_t key_bytes = 7;

/// A name's length and its last bytes in lower case, so the whole of a short name.
std::uint64_t key_of(std::string_view name) {
  std::uint64_t key = 0;
  for (const char c : name) key = key << 8 | static_cast<unsigned char>(resp::lower(c));
  return key << 8 | std::min<std::size_t>(name.size(), 255);
}

std::size_t hash_of(std::uint64_t key) { return key * 0x9e3779b97f4a7c15 >> 40; }

std::optional<KeySpec> read_key_spec(const resp::Value& entry) {
  const resp::Value& begin = entry.field("begin_search");
  const resp::Value& find = entry.field("find_keys");
  if (begin.field("type").text == "unknown" || find.field("type").text == "unknown") return std::nullopt;
  KeySpec spec;
  spec.keyword = config::lower_case(begin.field("spec").field("keyword").text);
  spec.start = begin.field("spec").field(spec.keyword.empty() ? "index" : "startfrom").integer;
  spec.counted = find.field("type").text == "keynum";
  const resp::Value& range = find.field("spec");
  spec.count_at = range.field("keynumidx").integer;
  spec.first = range.field("firstkey").integer;
  spec.last = range.field("lastkey").integer;
  spec.step = std::max<std::int64_t>(1, range.field("keystep").integer);
  spec.limit = range.field("limit").integer;
  const auto& flags = entry.field("flags").items;
  const auto has = [&flags](std::string_view flag) {
    return std::ranges::count(flags, flag, &resp::Value::text) > 0;
  };
  spec.writes = !has("RO");
  spec.needs = {has("access"), has("insert") || has("update") || has("delete")};
  return spec;
}

void read_command(const resp::Value& entry, std::vector<CommandInfo>& commands) {
  CommandInfo info;
  info.name = config::lower_case(entry[0].text);
  info.index = commands.size();
  info.arity = entry[1].integer;
  for (const std::size_t list : {2, 6, 7}) {
    for (const resp::Value& trait : entry[list].items) info.traits.push_back(trait.text);
  }
  info.read_only = info.has("readonly");
  info.writes_nothing = info.read_only && info.name != "pfcount";
  info.has_subcommands = !entry[9].items.empty();
  for (const resp::Value& item : entry[8].items) {
    if (auto spec = read_key_spec(item)) info.key_specs.push_back(std::move(*spec));
  }
  info.one_key = !info.has("movablekeys") && entry[3].integer == 1 && entry[4].integer == 1 &&
                 info.key_specs.size() == 1 && !info.accepts(1);
  commands.push_back(std::move(info));
  for (const resp::Value& subcommand : entry[9].items) read_command(subcommand, commands);
}

/// Where the spec's run begins; 0 if its keyword is not there.
std::int64_t begin_of(const KeySpec& spec, resp::Words words) {
  if (spec.keyword.empty()) return spec.start;
  const std::int64_t count = std::ssize(words);
  const std::int64_t step = spec.start > 0 ? 1 : -1;
  for (std::int64_t i = spec.start > 0 ? spec.start : count + spec.start; i > 0 && i < count; i += step) {
    if (resp::is(words[i], spec.keyword)) return i + 1;
  }
  return 0;
}

/// For XREAD and XREADGROUP, where a group or a consumer may be called STREAMS too.
std::int64_t begin_of_streams(resp::Words words) {
  for (std::int64_t i = 1; i < std::ssize(words); ++i) {
    if (resp::is(words[i], "streams")) return i + 1;
    if (resp::is(words[i], "group")) i += 2;
  }
  return 0;
}

/// Likewise, a password or a key may be called KEYS.
void find_migrated_keys(resp::Words words, std::vector<KeyPosition>& keys) {
  std::size_t at = 6;
  for (; at < words.size() && !resp::is(words[at], "keys"); ++at)
    at += resp::is(words[at], "auth") ? 1 : resp::is(words[at], "auth2") ? 2 : 0;
  if (at >= words.size()) keys.push_back({3, true});
  while (++at < words.size()) keys.push_back({at, true});
}

/// SORT's destination, which COMMAND cannot describe: the word after the last STORE.
void find_sort_destination(resp::Words words, std::vector<KeyPosition>& keys) {
  std::size_t destination = 0;
  for (std::size_t i = 2; i + 1 < words.size(); ++i) {
    if (resp::is(words[i], "store")) {
      destination = ++i;
    } else if (resp::is(words[i], "by") || resp::is(words[i], "get")) {
      ++i;
    }
  }
  if (destination > 0) keys.push_back({destination, true, {.read = false}});
}

/// Of several destinations GEORADIUS writes the last, whereas COMMAND describes the first of each kind.
void find_geo_destination(resp::Words words, std::size_t first_option, std::vector<KeyPosition>& keys) {
  keys.resize(1);
  for (std::size_t i = first_option; i + 1 < words.size(); ++i) {
    if (!resp::is(words[i], "store") && !resp::is(words[i], "storedist")) continue;
    keys.resize(1);
    keys.push_back({++i, true, {.read = false}});
  }
}

/// Those of RedisBloom's commands that the servers lack, since a rule may serve them. Any number of words
/// will do, so that on other keys it is Redis that answers.
void add_bloom_commands(std::vector<CommandInfo>& commands) {
  for (const bool writes : {true, false}) {
    std::string_view names = writes ? "bf.add bf.insert bf.loadchunk bf.madd bf.reserve"
                                    : "bf.card bf.debug bf.exists bf.info bf.mexists bf.scandump";
    while (!names.empty()) {
      const std::string name{resp::next_word(names)};
      if (std::ranges::find(commands, name, &CommandInfo::name) != commands.end()) continue;
      commands.push_back({.name = name,
                          .index = commands.size(),
                          .arity = -1,
                          .read_only = !writes,
                          .traits = {writes ? "write" : "readonly", writes ? "@write" : "@read", "@bloom"},
                          .key_specs = {KeySpec{.start = 1, .writes = writes, .needs = {.write = writes}}}});
    }
  }
}

}  // namespace

bool CommandInfo::has(std::string_view trait) const {
  return std::find(traits.begin(), traits.end(), trait) != traits.end();
}

void CommandInfo::find_keys(resp::Words words, std::vector<KeyPosition>& keys) const {
  keys.clear();
  if (one_key) return keys.push_back({1, !read_only, key_specs[0].needs});
  if (name == "migrate") return find_migrated_keys(words, keys);
  const std::int64_t count = std::ssize(words);
  for (const KeySpec& spec : key_specs) {
    std::int64_t first = spec.keyword == "streams" ? begin_of_streams(words) : begin_of(spec, words);
    if (first <= 0) continue;
    std::int64_t last = first + spec.last;
    if (spec.counted) {
      const auto number =
          first + spec.count_at < count ? resp::to_integer(words[first + spec.count_at]) : std::nullopt;
      if (!number || *number < 0 || *number > count) return keys.clear();
      first += spec.first;
      last = first + (*number - 1) * spec.step;
    } else if (spec.last < 0) {
      last = spec.limit > 0 ? first + (count - first) / spec.limit + spec.last : count + spec.last;
    }
    if (last >= count) return keys.clear();
    for (; first <= last; first += spec.step)
      keys.push_back({static_cast<std::size_t>(first), spec.writes && !read_only, spec.needs});
  }
  if (name == "sort") find_sort_destination(words, keys);
  if (name == "georadius" || name == "georadiusbymember") find_geo_destination(words, -arity, keys);
}

std::optional<CommandTable> CommandTable::parse(std::string_view frame) {
  if (!frame.starts_with('*')) return std::nullopt;
  CommandTable table;
  // Entry by entry, since the whole nests as deep as hiredis 0.14 can go.
  for (const std::string_view element : resp::elements(frame)) {
    const resp::Value entry = resp::Value::parse(element);
    if (entry.items.size() < 10) return std::nullopt;
    read_command(entry, table.commands_);
  }
  // Clients send it on connecting, and keyfan answers it, also in front of Redis 7.0.
  if (std::ranges::find(table.commands_, "client|setinfo", &CommandInfo::name) == table.commands_.end())
    table.commands_.push_back({.name = "client|setinfo",
                               .index = table.commands_.size(),
                               .arity = 4,
                               .traits = {"@connection", "@slow"}});
  // Managed clusters remove CONFIG, and keyfan still answers what it can.
  if (std::ranges::find(table.commands_, "config", &CommandInfo::name) == table.commands_.end()) {
    table.commands_.push_back(
        {.name = "config", .index = table.commands_.size(), .arity = -2, .has_subcommands = true});
    table.commands_.push_back({.name = "config|get",
                               .index = table.commands_.size(),
                               .arity = -3,
                               .traits = {"@admin", "@dangerous", "@slow"}});
  }
  // The proxy's own command, which finds its subcommands itself.
  table.commands_.push_back({.name = "keyfan", .index = table.commands_.size(), .arity = -2});
  add_bloom_commands(table.commands_);
  table.places_.resize(std::bit_ceil(table.commands_.size() * 4 + 1));
  const std::size_t mask = table.places_.size() - 1;
  for (const CommandInfo& info : table.commands_) {
    const std::uint64_t key = key_of(info.name);
    std::size_t place = hash_of(key);
    while (table.places_[place & mask].key != 0) ++place;
    table.places_[place & mask] = {key, static_cast<std::uint32_t>(info.index),
                                   info.name.find('|') != std::string::npos};
  }
  return table;
}

const CommandTable::Place* CommandTable::place_of(std::string_view name) const {
  const std::size_t mask = places_.size() - 1;
  const std::uint64_t key = key_of(name);
  for (std::size_t at = hash_of(key); places_[at & mask].key != 0; ++at) {
    const Place& place = places_[at & mask];
    if (place.key == key && (name.size() <= key_bytes || resp::is(name, commands_[place.index].name)))
      return &place;
  }
  return nullptr;
}

const CommandInfo* CommandTable::named(std::string_view name) const {
  const Place* place = place_of(name);
  return place == nullptr ? nullptr : &commands_[place->index];
}

const CommandInfo* CommandTable::find(resp::Words words) const {
  const Place* place = place_of(words[0]);
  if (place == nullptr || place->is_subcommand) return nullptr;
  const CommandInfo& info = commands_[place->index];
  return info.has_subcommands && words.size() > 1 ? subcommand(info, words[1]) : &info;
}

const CommandInfo* CommandTable::subcommand(const CommandInfo& container, std::string_view name) const {
  return named(container.name + "|" + std::string{name.substr(0, 128)});
}

std::string CommandTable::unknown(resp::Words words) const {
  constexpr std::size_t longest = 128;
  const auto shown = [](std::string_view word, std::size_t most) {
    return "'" + std::string{word.substr(0, std::min(most, word.find('\0')))} + "'";
  };
  if (const CommandInfo* info = named(words[0]); info != nullptr && info->has_subcommands) {
    return "ERR unknown subcommand " + shown(words[1], longest) + ". Try " + resp::upper_case(words[0]) +
           " HELP.";
  }
  std::string arguments;
  for (std::size_t i = 1; i < words.size() && arguments.size() < longest; ++i) {
    arguments += shown(words[i], longest - arguments.size()) + " ";
  }
  return "ERR unknown command " + shown(words[0], longest) + ", with args beginning with: " + arguments;
}

}  // namespace keyfan::cluster
