#include "session/databases/translation.hpp"

#include <charconv>

#include "engine/dialect.hpp"
#include "parts/layout.hpp"
#include "resp/framer.hpp"
#include "resp/request_parser.hpp"
#include "rules/database.hpp"

namespace keyfan::server::databases {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::string_view run_arguments = "return redis.pcall(unpack(ARGV))";

std::size_t digits_of(std::size_t number) { return number < 10 ? 1 : 1 + digits_of(number / 10); }

char* write_header(char* out, char type, std::size_t number) {
  *out++ = type;
  out = std::to_chars(out, out + digits_of(number), number).ptr;
  return std::ranges::copy(std::string_view{"\r\n"}, out).out;
}

/// `keys` are in the order of their words.
io::Bytes with_prefix(resp::Words words, std::span<const cluster::KeyPosition> keys,
                      std::string_view prefix) {
  const auto for_each_word = [&](auto visit) {
    auto key = keys.begin();
    for (std::size_t at = 0; at < words.size(); ++at) {
      const bool is_key = key != keys.end() && key->word == at;
      while (key != keys.end() && key->word == at) ++key;
      visit(is_key ? prefix : std::string_view{}, words[at]);
    }
  };
  std::size_t size = 3 + digits_of(words.size());
  for_each_word([&size](std::string_view start, std::string_view word) {
    size += 5 + digits_of(start.size() + word.size()) + start.size() + word.size();
  });
  io::Bytes wire = io::Bytes::uninitialised(size);
  char* out = write_header(wire.data(), '*', words.size());
  for_each_word([&out](std::string_view start, std::string_view word) {
    out = write_header(out, '$', start.size() + word.size());
    for (const std::string_view piece : {start, word, std::string_view{"\r\n"}})
      out += piece.copy(out, piece.size());
  });
  return wire;
}

/// The script declares the never-keys. Its own follow its arguments, with their number last.
io::Bytes as_script(const Database& database, std::string_view command, std::string_view script,
                    resp::Words keys, resp::Words arguments) {
  const std::string count = std::to_string(keys.size());
  Words words{command, script, "2", database.never_keys[0], database.never_keys[1]};
  words.insert(words.end(), arguments.begin(), arguments.end());
  words.insert(words.end(), keys.begin(), keys.end());
  words.emplace_back(count);
  return resp::request(words);
}

/// A cluster follows no pattern before Redis 7.4, and later ones would misread a migrating slot.
bool follows_patterns(const Call& call) {
  for (std::size_t at = 2; at + 1 < call.words.size(); ++at) {
    const std::string_view option = call.words[at];
    if (is_option(option, "get") ||
        (is_option(option, "by") && call.words[at + 1].find('*') != std::string_view::npos))
      return true;
  }
  return false;
}

/// Redis 8 would take a STORE that a later one replaces for a key.
bool stores_twice(const Call& call) {
  const auto stores = [](std::string_view word) {
    return is_option(word, "store") || is_option(word, "storedist");
  };
  return call.spec->name.starts_with("georadius") && std::ranges::count_if(call.words, stores) > 1;
}

/// Elsewhere, Redis 8 would take a group or a consumer named STREAMS for the option.
Words with_group_first(const Call& call) {
  Words words{call.words.begin(), call.words.end()};
  const auto end = words.begin() + static_cast<std::ptrdiff_t>(call.keys[0].word);
  const auto is_group = [](std::string_view word) { return is_option(word, "group"); };
  const auto group = std::find_if(words.begin(), end, is_group);
  if (end - group > 3 && std::count_if(group + 3, end, is_group) == 0)
    std::rotate(words.begin() + 1, group, group + 3);
  return words;
}

bool needs_script(const Call& call, bool is_queued) {
  if (stores_twice(call)) return true;
  if (call.spec->is(Trait::names_patterns)) return follows_patterns(call);
  return call.keys.empty() &&
         is_among(call.spec->name, is_queued ? "dbsize flushdb keys randomkey scan" : "randomkey scan");
}

std::optional<unsigned> number_in(std::string_view word, unsigned count) {
  const std::int64_t number = resp::to_integer(word).value_or(-1);
  return number >= 0 && number < count ? std::optional{static_cast<unsigned>(number)} : std::nullopt;
}

/// The places of the numbers that COPY's options give, up to the first that Redis would find fault with.
std::vector<std::size_t> numbers_of_copy(const Call& call, unsigned count) {
  std::vector<std::size_t> places;
  for (std::size_t at = 3; at + 1 < call.words.size(); ++at) {
    if (is_option(call.words[at], "replace")) continue;
    if (!is_option(call.words[at], "db") || !number_in(call.words[at + 1], count)) break;
    places.push_back(++at);
  }
  return places;
}

/// Between two databases, MOVE and COPY are the commands across slots that keyfan has anyway.
io::Bytes transfer(const Call& call, Place place) {
  const bool moves = call.spec->name == "move";
  const unsigned to = destination_of(call, place.count).value_or(place.database);
  const std::vector<std::size_t> numbers = numbers_of_copy(call, place.count);
  const bool names_only_0 =
      std::ranges::all_of(numbers, [&call](std::size_t at) { return call.words[at] == "0"; });
  if (to == place.database && (moves || (to == 0 && names_only_0))) return {};
  const std::string_view destination = call.words[moves ? 1 : 2];
  if ((place.database == 0 && call.words[1].starts_with(parts::reserved_prefix)) ||
      (to == 0 && destination.starts_with(parts::reserved_prefix)))
    return {};

  const std::string source = stored_name(place.database, call.words[1]);
  const std::string target = stored_name(to, destination);
  Words words{moves ? "RENAMENX" : "COPY", source, target};
  words.insert(words.end(), call.words.begin() + 3, call.words.end());
  for (const std::size_t at : numbers) words[at] = "0";
  return resp::request(words);
}

std::string without_prefixes(std::string_view text) {
  std::string shown;
  for (std::size_t at = text.find(Database::start); at != std::string_view::npos;
       at = text.find(Database::start)) {
    const std::string_view rest = Database::shown(text.substr(at));
    const bool is_name = rest.size() < text.size() - at;
    shown += text.substr(0, is_name ? at : at + 1);
    text = is_name ? rest : text.substr(at + 1);
  }
  return shown.append(text);
}

/// For a collection whose `names` are among its own or its elements' elements, in order.
resp::Frame with_names_shown(std::string_view reply, const std::vector<std::string_view>& names) {
  resp::Writer shown;
  for (const std::string_view name : names) {
    shown.raw(reply.substr(0, name.data() - reply.data())).bulk(Database::shown(resp::payload(name)));
    reply.remove_prefix(name.data() + name.size() - reply.data());
  }
  return shown.raw(reply).take();
}

std::string_view first_element(std::string_view array) {
  const std::string_view body = resp::open_collection(array).body;
  return body.substr(0, resp::Framer{}.scan(body).size);
}

}  // namespace

io::Bytes translate(const Call& call, Place place) {
  const CommandSpec& spec = *call.spec;
  if (spec.is(Trait::names_database)) return transfer(call, place);
  if (place.database == 0 || spec.is(Trait::pubsub)) return {};
  const Database& database = *Database::numbered(place.database);
  if (spec.one_key) return with_prefix(call.words, call.keys, database.prefix);

  if (spec.is(Trait::script)) {
    if (call.keys.empty() && call.words[2] != "0") return {};
    return as_script(database, call.words[0], call.words[1], call.words.subspan(3, call.keys.size()),
                     call.words.subspan(3 + call.keys.size()));
  }
  if (needs_script(call, place.is_queued))
    return as_script(database, spec.read_only ? "EVAL_RO" : "EVAL", run_arguments, {}, call.words);
  if (call.keys.empty() || spec.name == "migrate") return {};
  std::vector<cluster::KeyPosition> keys{call.keys.begin(), call.keys.end()};
  std::ranges::sort(keys, {}, &cluster::KeyPosition::word);
  if (spec.name == "xreadgroup") return with_prefix(with_group_first(call), keys, database.prefix);
  return with_prefix(call.words, keys, database.prefix);
}

io::Bytes without_script(const io::Bytes& stored) {
  const Words all = resp::words_of(stored.view());
  const Database* database = all.size() > 5 ? Database::of(all[3]) : nullptr;
  if (database == nullptr || all[3] != database->never_keys[0]) return stored;
  const auto keys = all.end() - 1 - resp::to_integer(all.back()).value_or(0);
  Words words;
  if (all[1] != run_arguments) words = {all[0], all[1], all.back()};
  words.insert(words.end(), keys, all.end() - 1);
  words.insert(words.end(), all.begin() + 5, keys);
  return resp::request(words);
}

std::optional<unsigned> destination_of(const Call& call, unsigned count) {
  if (call.spec->name == "move") return number_in(call.words[2], count);
  const std::vector<std::size_t> places = numbers_of_copy(call, count);
  return places.empty() ? std::nullopt : number_in(call.words[places.back()], count);
}

std::optional<resp::Frame> translate_back(const CommandSpec& spec, std::string_view reply) {
  if (resp::is_error(reply))
    return spec.name == "move" && reply == "-ERR no such key\r\n" ? resp::integer(0)
                                                                  : without_prefixes(reply);
  const bool reads_streams = spec.blocking != nullptr && spec.blocking->shape == Blocking::Shape::stream;
  if ((!spec.is(Trait::answers_name) && !reads_streams) || reply.empty() || resp::is_null(reply))
    return std::nullopt;
  if (!reads_streams) return with_names_shown(reply, {first_element(reply)});

  const bool is_map = reply.starts_with('%');
  const std::vector<std::string_view> entries = resp::elements(reply);
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < entries.size(); i += is_map ? 2 : 1)
    names.push_back(is_map ? entries[i] : first_element(entries[i]));
  return with_names_shown(reply, names);
}

}  // namespace keyfan::server::databases
