#include "hot/touches.hpp"

#include <algorithm>

namespace keyfan::hot {
namespace {

using Millis = Touches::Millis;

constexpr std::size_t longest_key = 1024;
/// Redis counts whole milliseconds.
constexpr Millis rounding{2};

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

/// Other proxies' extensions are no change.
bool Touches::Record::is_changed(const Sighting& seen) const {
  const Millis left{seen.ttl.value_or(-1)};
  return left < Millis{0} || left > ttl + rounding || seen.answered + left + rounding < expires;
}

std::optional<Millis> Touches::Record::extend(io::Instant now) {
  sent = checked = now;
  expires = last_read + ttl;
  due.reset();
  if (expires <= now) return std::nullopt;
  return std::chrono::ceil<Millis>(expires - now);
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
    Verdict verdict{.is_read = true, .must_check = now - record->checked > check_every};
    record->last_read = std::max(record->last_read, now);
    if (verdict.must_check) record->checked = now;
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

void Touches::sent(std::string_view key, bool succeeded) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  Record* record = find(shard, key);
  changes_.note(key);
  // A failure leaves the counts apart, like any other write.
  if (record != nullptr && succeeded) ++record->count;
}

std::optional<Millis> Touches::checked(std::string_view key, const Sighting& seen) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  Record* record = find(shard, key);
  if (record == nullptr || record->sent > seen.asked || seen.ttl.value_or(-2) == -2 ||
      !record->is_changed(seen))
    return std::nullopt;
  return record->extend(seen.answered);
}

bool Touches::is_owed(std::string_view key, io::Instant due) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  const auto found = shard.records.find(key);
  return found != shard.records.end() && found->second.due == due;
}

std::optional<Millis> Touches::fell_due(std::string_view key, io::Instant due, const Sighting& seen) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  const auto found = shard.records.find(key);
  if (found == shard.records.end() || found->second.due != due) return std::nullopt;
  // The TTL decides, not the count: a write that kept the TTL, or one to another key, cancels no debt.
  if (!found->second.is_changed(seen)) return found->second.extend(seen.answered);
  shard.records.erase(found);
  return std::nullopt;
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

}  // namespace keyfan::hot
