#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "cache/changes.hpp"
#include "io/clock.hpp"
#include "resp/words.hpp"

namespace keyfan::cache {

/// The TTL of `GETEX key EX|PX amount`. Nothing for any other form, and for an amount that is not plainly
/// valid.
std::optional<std::chrono::milliseconds> sliding_ttl(resp::Words getex);

/// Whether `has_set_ttl` is true for some replies to this command.
bool may_set_ttl(std::string_view name);
/// Whether the reply shows that the command replaced its key's TTL.
bool has_set_ttl(std::string_view name, resp::Words words, std::string_view reply);

/// Decides, for all threads, which GETEX must reach Redis. One that repeats the TTL that this proxy last gave
/// its key is a read, and the extension is owed. What is owed is sent later, counted from the last such read,
/// so the key expires when it would have without the proxy.
class Touches {
 public:
  using Millis = std::chrono::milliseconds;

  struct Verdict {
    bool is_read = false;     ///< If neither, the GETEX must be sent now, and `sent` called with its outcome.
    bool must_check = false;  ///< The caller must ask for the TTL, call `checked`, and then `read` again.
    std::optional<io::Instant> due;  ///< The caller must look at the key then, and call `fell_due`.
  };
  /// A key's TTL, as PTTL gives it.
  struct Sighting {
    std::optional<std::int64_t> ttl;  ///< Nothing after an error.
    io::Instant asked;
    io::Instant answered;
  };

  /// While a key is read, another writer's change to its TTL goes unnoticed for this long at most.
  static constexpr Millis check_every{100};

  explicit Touches(Changes& changes, std::size_t most_keys = std::size_t{1} << 16)
      : changes_(changes), shard_keys_(most_keys / shard_count) {}

  /// Unless `may_send`, a verdict that is no read binds the caller to nothing.
  Verdict read(std::string_view key, Millis ttl, Millis every, bool may_send, io::Instant now);
  /// Also counts the write in `Changes`.
  void sent(std::string_view key, Millis ttl, bool succeeded);
  /// Forgets the key if another writer has changed its TTL.
  void checked(std::string_view key, const Sighting& seen);
  /// Whether the extension that falls due at this time is still owed.
  bool is_owed(std::string_view key, io::Instant due);
  /// The expiry to extend the key to, unless a later write has replaced the TTL that was to be extended.
  std::optional<io::Instant> fell_due(std::string_view key, io::Instant due, const Sighting& seen);
  /// Ends an attempt to extend the key; without `expiry` it failed. Gives when to call `fell_due` again, if
  /// something is still owed.
  std::optional<io::Instant> attempted(std::string_view key, io::Instant due,
                                       std::optional<io::Instant> expiry, io::Instant now);
  /// Nothing is owed to the key any more, and its next GETEX is sent.
  void forget(std::string_view key);
  /// Forgets the keys whose next GETEX would be sent anyway.
  void sweep(io::Instant now);

 private:
  static constexpr std::size_t shard_count = 16;

  struct Record {
    [[nodiscard]] io::Instant next_due() const { return std::min(sent + every, expires - ttl / 2); }
    [[nodiscard]] bool is_changed(const Sighting& seen) const;

    Changes::Place place;
    std::uint32_t count = 0;
    Millis ttl;
    Millis every;
    io::Instant sent;
    io::Instant expires;  ///< No earlier than this, by what was sent.
    io::Instant last_read;
    io::Instant checked;
    std::optional<io::Instant> due;
  };
  struct Shard {
    std::mutex mutex;
    std::map<std::string, Record, std::less<>> records;
  };

  Shard& shard_of(std::string_view key) { return shards_[Changes::stripe_of(key) % shard_count]; }
  /// Null also if the key was written through this proxy since its GETEX.
  Record* find(Shard& shard, std::string_view key) const;
  /// Whatever was written since: a write that kept the TTL, or one to another key, cancels no debt.
  static Record* find_debt(Shard& shard, std::string_view key, io::Instant due);

  Changes& changes_;
  std::size_t shard_keys_;
  std::array<Shard, shard_count> shards_;
};

}  // namespace keyfan::cache
