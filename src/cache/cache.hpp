#pragma once

#include <map>
#include <memory>

#include "cache/shelf.hpp"
#include "engine/engine.hpp"

namespace keyfan::cache {

/// The settings under which the cache keeps the rule's keys; null if it does not. `rule` may be null.
inline const config::Cache* cache_of(const config::Rule* rule) {
  return rule != nullptr && rule->cache && !rule->cache->only_hot ? &*rule->cache : nullptr;
}

/// One thread's cache of replies. Nothing is ever removed for being outdated: each reply has a freshness,
/// which is checked whenever it is to be served. So a write invalidates on all threads by growing one
/// counter.
class Cache {
 public:
  struct Figures {
    std::int64_t hits = 0;
    std::int64_t misses = 0;
    std::int64_t evictions = 0;
    std::int64_t bytes = 0;
  };

  Cache(Engine& engine, Witnesses witnesses, std::shared_ptr<ReplyPool> pool)
      : engine_(engine), witnesses_(witnesses), shelf_(std::move(pool)) {}

  /// For a command on one cached key in `slot`: whether it is to be served by `find` and `read`.
  [[nodiscard]] bool serves(const Call& call, cluster::Slot slot) const;
  /// The reply to this request, or null. Allocates nothing.
  const io::Bytes* find(std::string_view request, resp::Protocol protocol);
  /// The reply after a miss, from a fill of its own or one under way. `request` spells the call. Never fails.
  io::Task<io::Bytes> read(Call call, io::Bytes request, io::Duration ttl);

  /// `command key`, from the cache if that serves the key. Never fails.
  io::Task<io::Bytes> read_one(std::string_view command, std::string_view key, resp::Protocol protocol);

  /// Whether the command is MGET or EXISTS across slots, with a key that is cached. Within one slot it is
  /// atomic, which replies that were read at different times are not.
  [[nodiscard]] bool serves_some(const Call& call) const;
  /// Runs such a command key by key. Never fails.
  io::Task<io::Bytes> read_each(Call call);

  /// Call it about once a second.
  void trim() { shelf_.trim(now()); }

  /// From any thread.
  [[nodiscard]] Figures figures() const {
    return {hits_.get(), misses_.get(), shelf_.evictions.get(), shelf_.bytes.get()};
  }

 private:
  struct Fill;

  io::Task<io::Bytes> fetch(const Call& call, const io::Bytes& request, Kept& kept);
  io::Task<io::Bytes> fetch_fields(Call call, io::Bytes request, Kept& kept);
  io::Task<io::Bytes> fetch_plain(Shortcut read, std::string_view key, Kept& kept);
  io::Task<io::Bytes> fetch_by_rule(Call call, Kept& kept);
  [[nodiscard]] io::Instant now() const { return engine_.sender().clock().now(); }

  Engine& engine_;
  Witnesses witnesses_;
  Shelf shelf_;
  /// The latest fill under way for each request.
  std::map<std::pair<resp::Protocol, std::string_view>, std::shared_ptr<Fill>> fills_;
  io::Figure hits_;
  io::Figure misses_;
};

}  // namespace keyfan::cache
