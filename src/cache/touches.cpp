#include "cache/touches.hpp"

#include <algorithm>

#include "resp/framer.hpp"

namespace keyfan::cache {
namespace {

using Millis = Touches::Millis;

constexpr std::size_t longest_key = 1024;
/// Redis counts whole milliseconds.
constexpr Millis rounding{2};
/// The clocks of a proxy and a node run apart by less than one part in this many.
constexpr int drift = 1000;
constexpr Millis longest_pause{1000};

}  // namespace

std::optional<Millis> sliding_ttl(resp::Words getex) {
  if (getex.size() != 4) return std::nullopt;
  const bool in_seconds = resp::is(getex[2], "ex");
  if (!in_seconds && !resp::is(getex[2], "px")) return std::nullopt;
  // Some thirty years, which an Instant can still hold.
  const std::int64_t longest = in_seconds ? 1'000'000'000 : 1'000'000'000'000;
  const auto amount = resp::to_integer(getex[3]);
  if (!amount || *amount <= 0 || *amount > longest) return std::nullopt;
  return Millis{in_seconds ? *amount * 1000 : *amount};
}

bool may_set_ttl(std::string_view name) {
  constexpr std::array<std::string_view, 8> names{"expire", "expireat", "pexpire", "pexpireat",
                                                  "getex",  "set",      "setex",   "psetex"};
  return std::ranges::find(names, name) != names.end();
}

bool has_set_ttl(std::string_view name, resp::Words words, std::string_view reply) {
  if (!may_set_ttl(name) || resp::is_error(reply)) return false;
  if (name == "getex") return words.size() > 2;
  if (name != "set") return reply != ":0\r\n";
  const auto has = [options = words.subspan(3)](std::string_view option) {
    return std::ranges::any_of(options, [&](std::string_view word) { return resp::is(word, option); });
  };
  // With GET the reply is the old value, which is what stops NX.
  return !has("keepttl") && (has("get") && has("nx")) == resp::is_null(reply);
}

/// Other proxies' extensions are no change.
bool Touches::Record::is_changed(const Sighting& seen) const {
  const Millis left{seen.ttl.value_or(-1)};
  const io::Duration slack = rounding + (seen.answered - sent) / drift;
  return left < Millis{0} || left > ttl + rounding || seen.answered + left + slack < expires;
}

Touches::Record* Touches::find_debt(Shard& shard, std::string_view key, io::Instant due) {
  const auto found = shard.records.find(key);
  return found != shard.records.end() && found->second.due == due ? &found->second : nullptr;
}

Touches::Record* Touches::find(Shard& shard, std::string_view key) const {
  const auto found = shard.records.find(key);
  if (found == shard.records.end()) return nullptr;
  return found->second.count == changes_.count(found->second.place) ? &found->second : nullptr;
}

Touches::Verdict Touches::read(std::string_view key, Millis ttl, Millis every, bool may_send,
                               io::Instant now) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  Record* record = find(shard, key);
  // An extension that is on its way gets until three quarters of the TTL have passed.
  if (record != nullptr && record->ttl == ttl &&
      now < (record->due ? record->expires - ttl / 4 : record->next_due())) {
    if (now - record->checked > check_every) {
      if (may_send) record->checked = now;
      return {.must_check = true};
    }
    Verdict verdict{.is_read = true};
    record->last_read = std::max(record->last_read, now);
    if (!record->due) verdict.due = record->due = record->next_due();
    return verdict;
  }
  if (may_send && key.size() <= longest_key &&
      (shard.records.size() < shard_keys_ || shard.records.contains(key))) {
    const Changes::Place place = Changes::place_of(key);
    shard.records.insert_or_assign(
        std::string{key}, Record{place, changes_.count(place), ttl, every, now, now + ttl, now, now});
  }
  return {};
}

void Touches::sent(std::string_view key, Millis ttl, bool succeeded) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  Record* record = find(shard, key);
  changes_.note(key);
  // A failure leaves the counts apart, like any other write. So does a GETEX with another TTL, which may have
  // run after the record's own.
  if (record != nullptr && succeeded && record->ttl == ttl) ++record->count;
}

void Touches::checked(std::string_view key, const Sighting& seen) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  const auto found = shard.records.find(key);
  if (found == shard.records.end()) return;
  Record& record = found->second;
  record.checked = std::max(record.checked, seen.answered);
  if (record.sent <= seen.asked && seen.ttl.value_or(-2) != -2 && record.is_changed(seen))
    shard.records.erase(found);
}

bool Touches::is_owed(std::string_view key, io::Instant due) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  return find_debt(shard, key, due) != nullptr;
}

std::optional<io::Instant> Touches::fell_due(std::string_view key, io::Instant due, const Sighting& seen) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  const Record* record = find_debt(shard, key, due);
  if (record == nullptr) return std::nullopt;
  if (!record->is_changed(seen)) return record->last_read + record->ttl;
  shard.records.erase(std::string{key});
  return std::nullopt;
}

std::optional<io::Instant> Touches::attempted(std::string_view key, io::Instant due,
                                              std::optional<io::Instant> expiry, io::Instant now) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  Record* record = find_debt(shard, key, due);
  if (record == nullptr) return std::nullopt;
  record->due.reset();
  if (expiry) {
    record->expires = *expiry;
    record->sent = record->checked = now;
    // A read came while the extension was on its way.
    if (record->last_read + record->ttl > *expiry) record->due = record->next_due();
  } else if (now < record->expires) {
    record->due = now + std::clamp(record->ttl / 32, Millis{1}, longest_pause);
  }
  return record->due;
}

void Touches::forget(std::string_view key) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  shard.records.erase(std::string{key});
}

void Touches::sweep(io::Instant now) {
  for (Shard& shard : shards_) {
    const std::scoped_lock lock{shard.mutex};
    std::erase_if(shard.records,
                  [now](const auto& item) { return !item.second.due && item.second.next_due() <= now; });
  }
}

}  // namespace keyfan::cache
