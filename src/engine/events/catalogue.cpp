#include "engine/events/catalogue.hpp"

#include <array>
#include <chrono>
#include <unordered_map>

#include "engine/dialect.hpp"
#include "engine/elements.hpp"
#include "resp/framer.hpp"

namespace keyfan::events {
namespace {

using Events = std::vector<Event>;
using Probes = std::vector<Probe>;

// What a command and its reply say

/// Neither null, nor an empty collection, nor an integer below 1.
bool is_something(std::string_view reply) {
  if (reply.starts_with(':')) return reply[1] != '0' && reply[1] != '-';
  return !resp::is_null(reply) && reply != "*0\r\n" && reply != "~0\r\n";
}

bool has_element(std::string_view reply, std::string_view frame) {
  return std::ranges::count(resp::elements(reply), frame) > 0;
}

/// The place of an option among the words from `first` on, outside any list of fields; 0 if it is not there.
std::size_t place_of(const Call& call, std::size_t first, std::string_view option) {
  const auto fields = call.spec->has("@hash") ? fields_of(call) : std::nullopt;
  for (std::size_t at = first; at < call.words.size(); ++at) {
    if (fields && &call.words[at] == fields->words.data()) {
      at += fields->words.size() - 1;
    } else if (is_option(call.words[at], option)) {
      return at;
    } else if (is_option(call.words[at], "ifeq") || is_option(call.words[at], "ifne")) {
      ++at;  // Any value may follow.
    }
  }
  return 0;
}

bool is_past(std::string_view time, bool is_date, bool in_millis) {
  using namespace std::chrono;
  const std::int64_t now = duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
  return resp::to_integer(time).value_or(1) <= (is_date ? now / (in_millis ? 1 : 1000) : 0);
}

enum class Expiry : std::uint8_t { none, past, future };

Expiry expiry_in(const Call& call, std::size_t first) {
  for (const std::string_view option : {"ex", "px", "exat", "pxat"}) {
    const std::size_t at = place_of(call, first, option);
    if (at == 0 || at + 1 == call.words.size()) continue;
    return is_past(call.words[at + 1], option.ends_with("at"), option[0] == 'p') ? Expiry::past
                                                                                 : Expiry::future;
  }
  return Expiry::none;
}

// Events

Events one(const Outcome& outcome, char letter, std::string_view name, bool happened = true) {
  return happened ? Events{{letter, name, outcome.call.key()}} : Events{};
}

/// The event of the command's own name.
template <char letter>
Events always(const Outcome& outcome) {
  return one(outcome, letter, outcome.call.spec->name);
}
template <char letter>
Events if_any(const Outcome& outcome) {
  return one(outcome, letter, outcome.call.spec->name, is_something(outcome.reply));
}

Events deletion(const Outcome& outcome) { return one(outcome, 'g', "del", is_something(outcome.reply)); }

Events none(const Outcome& /*outcome*/) { return {}; }

Events rename(const Outcome& outcome) {
  const Call& call = outcome.call;
  if (!is_something(outcome.reply) || call.key(0) == call.key(1)) return {};
  if (call.spec->name == "copy") return {{'g', "copy_to", call.key(1)}};
  return {{'g', "rename_from", call.key(0)}, {'g', "rename_to", call.key(1)}};
}

bool has_set(const Outcome& outcome) {
  const Call& call = outcome.call;
  const bool is_null = resp::is_null(outcome.reply);
  if (place_of(call, 3, "get") == 0) return !is_null;
  const auto equals = [&](std::size_t at) {
    return !is_null && resp::payload(outcome.reply) == call.words[at + 1];
  };
  if (const std::size_t at = place_of(call, 3, "ifeq")) return equals(at);
  if (const std::size_t at = place_of(call, 3, "ifne")) return !equals(at);
  return place_of(call, 3, is_null ? "xx" : "nx") == 0;
}

Events set(const Outcome& outcome) {
  const std::string& name = outcome.call.spec->name;
  if (name == "set" && !has_set(outcome)) return {};
  Events events = one(outcome, '$', "set");
  if (name.ends_with("setex") || (name == "set" && expiry_in(outcome.call, 3) != Expiry::none))
    events.push_back({'g', "expire", outcome.call.key()});
  return events;
}

/// For each key that it writes.
Events set_each(const Outcome& outcome) {
  Events events;
  for (const cluster::KeyPosition& key : outcome.call.keys) {
    if (key.written && is_something(outcome.reply))
      events.push_back({'$', "set", outcome.call.words[key.word]});
  }
  return events;
}

Events incrby(const Outcome& outcome) { return one(outcome, '$', "incrby"); }
Events pfmerge(const Outcome& outcome) { return one(outcome, '$', "pfadd"); }
Events setrange(const Outcome& outcome) {
  return one(outcome, '$', "setrange", !outcome.call.words[3].empty());
}

Events setbit(const Outcome& outcome) {
  const bool is_changed = resp::payload(outcome.reply) != outcome.call.words[3];
  return one(outcome, '$', "setbit", is_changed || outcome.before != outcome.after);
}

Events bitfield(const Outcome& outcome) {
  const std::vector<std::string_view> replies = resp::elements(outcome.reply);
  bool has_written = false;
  for (std::size_t at = 2, next = 0; at < outcome.call.words.size() && next < replies.size();) {
    const std::string_view operation = outcome.call.words[at];
    const bool is_overflow = is_option(operation, "overflow");
    const bool is_read = is_option(operation, "get");
    if (!is_overflow && !resp::is_null(replies[next++]) && !is_read) has_written = true;
    at += is_overflow ? 2 : 3 + (is_read ? 0 : 1);
  }
  return one(outcome, '$', "setbit", has_written && outcome.before != outcome.after);
}

Events hset(const Outcome& outcome) {
  return one(outcome, 'h', "hset", outcome.call.spec->name != "hsetnx" || is_something(outcome.reply));
}

/// For fields that have been given this expiry.
Event field_expiry(const Outcome& outcome, Expiry expiry) {
  if (expiry == Expiry::future) return {'h', "hexpire", outcome.call.key()};
  return {'h', outcome.is_valkey ? "hexpired" : "hdel", outcome.call.key()};
}

Events hexpire(const Outcome& outcome) {
  if (has_element(outcome.reply, ":2\r\n")) return {field_expiry(outcome, Expiry::past)};
  return one(outcome, 'h', "hexpire", has_element(outcome.reply, ":1\r\n"));
}

Events hpersist(const Outcome& outcome) {
  return one(outcome, 'h', "hpersist", has_element(outcome.reply, ":1\r\n"));
}

Events hgetex(const Outcome& outcome) {
  if (std::ranges::all_of(resp::elements(outcome.reply), resp::is_null)) return {};
  if (outcome.call.spec->name == "hgetdel") return one(outcome, 'h', "hdel");
  const Expiry expiry = expiry_in(outcome.call, 2);
  if (expiry == Expiry::none) return one(outcome, 'h', "hpersist", outcome.before != outcome.after);
  return {field_expiry(outcome, expiry)};
}

Events hsetex(const Outcome& outcome) {
  Events events = one(outcome, 'h', "hset", is_something(outcome.reply));
  const Expiry expiry = events.empty() ? Expiry::none : expiry_in(outcome.call, 2);
  if (expiry != Expiry::none) events.push_back(field_expiry(outcome, expiry));
  return events;
}

Probes member_of_destination(const Call& call) {
  return {{"SISMEMBER", std::string{call.key(1)}, std::string{call.words[3]}}};
}

Events smove(const Outcome& outcome) {
  const Call& call = outcome.call;
  Events events = one(outcome, 's', "srem", is_something(outcome.reply) && call.key(0) != call.key(1));
  if (!events.empty() && !is_something(outcome.before[0])) events.push_back({'s', "sadd", call.key(1)});
  return events;
}

/// Where ZADD's scores and members start.
std::size_t first_score(const Call& call) {
  constexpr std::array<std::string_view, 6> flags{"nx", "xx", "gt", "lt", "ch", "incr"};
  std::size_t at = 2;
  const auto is_there = [&](std::string_view flag) { return is_option(call.words[at], flag); };
  while (at < call.words.size() && std::ranges::any_of(flags, is_there)) ++at;
  return at;
}

Events zadd(const Outcome& outcome) {
  const Call& call = outcome.call;
  const std::size_t flag = place_of(call, 2, "incr");
  const bool increments = call.spec->name == "zincrby" || (flag != 0 && flag < first_score(call));
  const bool is_changed = outcome.before != outcome.after && !resp::is_null(outcome.reply);
  return one(outcome, 'z', increments ? "zincr" : "zadd",
             is_changed || (!increments && is_something(outcome.reply)));
}

Events push(const Outcome& outcome) {
  return one(outcome, 'l', std::string_view{outcome.call.spec->name}.substr(0, 5),
             is_something(outcome.reply));
}

Events lmove(const Outcome& outcome) {
  const Call& call = outcome.call;
  if (resp::is_null(outcome.reply)) return {};
  const bool has_sides = call.spec->name.ends_with("lmove");
  return {{'l', !has_sides || is_option(call.words[4], "left") ? "lpush" : "rpush", call.key(1)},
          {'l', has_sides && is_option(call.words[3], "left") ? "lpop" : "rpop", call.key(0)}};
}

/// For the pops whose reply starts with the key.
Events pop_of_any(const Outcome& outcome) {
  if (resp::is_null(outcome.reply)) return {};
  const Call& call = outcome.call;
  const std::string& name = call.spec->name;
  const std::string_view key = resp::payload(resp::elements(outcome.reply)[0]);
  if (!name.ends_with("mpop")) return {{name[1] == 'z' ? 'z' : 'l', std::string_view{name}.substr(1), key}};
  const std::string_view end = call.words[call.keys.back().word + 1];
  if (name.ends_with("lmpop")) return {{'l', is_option(end, "left") ? "lpop" : "rpop", key}};
  return {{'z', is_option(end, "min") ? "zpopmin" : "zpopmax", key}};
}

Events expire(const Outcome& outcome) {
  const std::string& name = outcome.call.spec->name;
  const bool has_passed = is_past(outcome.call.words[2], name.ends_with("at"), name.starts_with('p'));
  return one(outcome, 'g', "expire", is_something(outcome.reply) && !has_passed);
}

Events getex(const Outcome& outcome) {
  if (resp::is_null(outcome.reply)) return {};
  const Expiry expiry = expiry_in(outcome.call, 2);
  if (expiry == Expiry::none) return one(outcome, 'g', "persist", outcome.before != outcome.after);
  return one(outcome, 'g', "expire", expiry == Expiry::future);
}

Events geoadd(const Outcome& outcome) { return one(outcome, 'z', "zadd", outcome.before != outcome.after); }

Events georadius(const Outcome& outcome) {
  if (outcome.call.keys.size() < 2 || !is_something(outcome.reply)) return {};
  return {{'z', "georadiusstore", outcome.call.key(1)}};
}

Events xgroup(const Outcome& outcome) {
  constexpr std::array<std::string_view, 5> names{"xgroup-create", "xgroup-createconsumer",
                                                  "xgroup-delconsumer", "xgroup-destroy", "xgroup-setid"};
  const std::string_view action = std::string_view{outcome.call.spec->name}.substr(7);
  const auto* name = std::ranges::find(names, action, [](std::string_view each) { return each.substr(7); });
  return one(outcome, 't', *name, action == "delconsumer" || is_something(outcome.reply));
}

Events sort(const Outcome& outcome) {
  const Call& call = outcome.call;
  if (call.keys.size() < 2 || !is_something(outcome.reply)) return {};
  return {{'l', "sortstore", call.key(1)}};
}

Events xadd(const Outcome& outcome) {
  Events events = one(outcome, 't', "xadd", !resp::is_null(outcome.reply));
  const auto length = [](const resp::Frame& frame) { return resp::to_integer(resp::payload(frame)); };
  if (!events.empty() && !outcome.before.empty() && length(outcome.after[0]) <= length(outcome.before[0]))
    events.push_back({'t', "xtrim", outcome.call.key()});
  return events;
}

// Endings

std::optional<Event> emptied(const Outcome& /*so_far*/) { return Event{'g', "del", {}}; }

/// A source's end is part of `rename_from`.
std::optional<Event> renamed(const Outcome& /*so_far*/) { return Event{'g', "", {}}; }

/// A date less than a lease ahead is waited for, and the key then removed.
std::optional<Event> expired(const Outcome& so_far) {
  const Call& call = so_far.call;
  const std::string& name = call.spec->name;
  const bool has_passed = name == "getex"
                              ? expiry_in(call, 2) == Expiry::past
                              : is_past(call.words[2], name.ends_with("at"), name.starts_with('p'));
  if (has_passed && !so_far.is_valkey) return std::nullopt;
  return Event{'x', "expired", {}};
}

// Probes

Probes string_length(const Call& call) { return {{"STRLEN", std::string{call.key()}}}; }

Probes bits(const Call& call) {
  Probes probes = string_length(call);
  Probe& fields = probes.emplace_back(Probe{"BITFIELD_RO", std::string{call.key()}});
  for (std::size_t at = 2; at + 2 < call.words.size(); ++at) {
    if (is_option(call.words[at], "set") || is_option(call.words[at], "incrby"))
      fields.insert(fields.end(), {"GET", std::string{call.words[at + 1]}, std::string{call.words[at + 2]}});
  }
  return probes;
}

Probes field_expiries(const Call& call) {
  const auto fields = place_of(call, 2, "persist") != 0 ? fields_of(call) : std::nullopt;
  if (!fields) return {};
  Probe probe{"HPEXPIRETIME", std::string{call.key()}, "FIELDS", std::to_string(fields->size())};
  probe.insert(probe.end(), fields->words.begin(), fields->words.end());
  return {probe};
}

Probes scores(const Call& call) {
  Probe probe{"ZMSCORE", std::string{call.key()}};
  for (std::size_t at = first_score(call) + 1; at < call.words.size(); at += 2)
    probe.emplace_back(call.words[at]);
  return {probe};
}

Probes key_expiry(const Call& call) { return {{"PEXPIRETIME", std::string{call.key()}}}; }

Probes positions(const Call& call) {
  Probe probe{"ZMSCORE", std::string{call.key()}};
  for (std::size_t at = call.words.size() - 1; at > 3; at -= 3) probe.emplace_back(call.words[at]);
  return {probe};
}

Probes length_if_trimmed(const Call& call) {
  const std::string_view option = call.words[is_option(call.words[2], "nomkstream") ? 3 : 2];
  if (!is_option(option, "maxlen") && !is_option(option, "minid")) return {};
  return {{"XLEN", std::string{call.key()}}};
}

constexpr std::array rows{
    Row{"del unlink getdel delex delifeq", "g", deletion},
    Row{"persist", "g", if_any<'g'>},
    Row{"expire pexpire expireat pexpireat getex", "xg", none, expired},
    Row{"rename renamenx", "g", rename, renamed},
    Row{"copy", "g", rename},

    Row{"set setex psetex getset", "$g", set},
    Row{"setnx mset msetnx bitop", "$", set_each},
    Row{"append incrbyfloat", "$", always<'$'>},
    Row{"incr decr incrby decrby", "$", incrby},
    Row{"setrange", "$", setrange},
    Row{"setbit", "$", setbit, nullptr, string_length},
    Row{"bitfield", "$", bitfield, nullptr, bits},
    Row{"pfadd", "$", if_any<'$'>},
    Row{"pfmerge", "$", pfmerge},

    Row{"hset hmset hsetnx", "h", hset},
    Row{"hincrby hincrbyfloat", "h", always<'h'>},
    Row{"hdel", "h", if_any<'h'>, emptied},
    Row{"hexpire hpexpire hexpireat hpexpireat", "h", hexpire, emptied},
    Row{"hpersist", "h", hpersist},
    Row{"hgetex hgetdel", "h", hgetex, emptied, field_expiries},
    Row{"hsetex", "h", hsetex, emptied},

    Row{"sadd sdiffstore sinterstore sunionstore", "s", if_any<'s'>},
    Row{"srem spop", "s", if_any<'s'>, emptied},
    Row{"smove", "s", smove, emptied, member_of_destination},

    Row{"zadd zincrby", "z", zadd, nullptr, scores},
    Row{"zdiffstore zinterstore zunionstore zrangestore geosearchstore", "z", if_any<'z'>},
    Row{"zrem zpopmin zpopmax zremrangebylex zremrangebyrank zremrangebyscore", "z", if_any<'z'>, emptied},

    Row{"lpush rpush lpushx rpushx", "l", push},
    Row{"linsert", "l", if_any<'l'>},
    Row{"lset", "l", always<'l'>},
    Row{"lpop rpop lrem", "l", if_any<'l'>, emptied},
    Row{"ltrim", "l", always<'l'>, emptied},
    Row{"lmove rpoplpush", "l", lmove, emptied},
    Row{"lmpop", "l", pop_of_any, emptied},
    Row{"sort", "l", sort},

    Row{"xadd", "t", xadd, nullptr, length_if_trimmed},
    Row{"xtrim", "t", if_any<'t'>},
};

/// Commands whose events are otherwise always Redis's, or those of their steps.
constexpr std::array locked_rows{
    Row{"expire pexpire expireat pexpireat", "", expire, expired},
    Row{"getex", "", getex, expired, key_expiry},
    Row{"restore", "", always<'g'>},
    Row{"blpop brpop blmpop bzpopmin bzpopmax bzmpop zmpop", "", pop_of_any},
    Row{"blmove brpoplpush", "", lmove},
    Row{"geoadd", "", geoadd, nullptr, positions},
    Row{"georadius georadiusbymember", "", georadius},
    Row{"xdel xsetid", "", if_any<'t'>},
    Row{"xgroup|create xgroup|createconsumer xgroup|delconsumer xgroup|destroy xgroup|setid", "", xgroup},
};

using Table = std::unordered_map<std::string_view, const Row*>;

Table table_of(std::span<const Row> all) {
  Table table;
  for (const Row& row : all) {
    for (std::string_view names = row.names; !names.empty();) table[resp::next_word(names)] = &row;
  }
  return table;
}

}  // namespace

const Row* row_for(const Call& call) {
  static const Table by_name = table_of(rows);
  const auto found = by_name.find(call.spec->name);
  return found == by_name.end() ? nullptr : found->second;
}

const Row* row_under_locks(const Call& call) {
  static const Table by_name = table_of(locked_rows);
  const auto found = by_name.find(call.spec->name);
  return found == by_name.end() ? row_for(call) : found->second;
}

}  // namespace keyfan::events
