#pragma once

#include <optional>

#include "engine/engine.hpp"

/// Until its rule is migrated, a grouped key may still be a plain key, in another slot than its object.
///
/// While the rule is announced, writes go to the plain key. Once it is active, a write first moves the key,
/// and so a plain string that is free to move never changes again: it can only go. A move is
///
/// 1. seal the key's slot, which stops the writes of proxies that have not heard yet;
/// 2. claim the field, if it is absent;
/// 3. read the key, and fill the field if the claim still stands, which uses it up;
/// 4. wait for replicas, and remove the key.
///
/// Anyone may repeat any of it. No field is deleted before its plain key has gone, and by then no
/// claim stands from before the field was filled. So a deletion needs no tombstone.
namespace keyfan::grouped {

enum class Standing : std::uint8_t {
  field,      ///< It has no plain form, and never will.
  announced,  ///< Some proxy may know no other form than the plain one.
  pinned,     ///< Plain, since it has a TTL or another type.
  blocked,    ///< Plain, since its object cannot take it.
};

struct Target {
  Standing standing = Standing::field;
  /// If announced: until when a write of the plain key is safe, on its node's clock.
  parts::NodeTime deadline{};
};

/// What follows a move, which decides what becomes of the plain key if the object's replica lags.
enum class Sequel : std::uint8_t {
  any,       ///< The move fails.
  change,    ///< It stays for now, hidden by the field, in case a failover takes that.
  deletion,  ///< It goes all the same.
};

/// Moves the key into its field where it can. For an active or draining rule.
io::Task<Standing> move(Engine& engine, std::string_view key, const LiveRule& rule,
                        Sequel sequel = Sequel::any);

/// Whether the key is plain although its field holds another value. A move would drop the plain one.
io::Task<bool> is_in_conflict(Engine& engine, std::string_view key, const LiveRule& rule);

/// Where a write must go, having moved the key if it is time for that.
io::Task<Target> prepare_write(Engine& engine, std::string_view key, const LiveRule& rule,
                               Sequel sequel = Sequel::any);

/// Runs a write on an announced or pinned key. Fails with io::outdated if it is no longer that.
Reply write_in_place(Engine& engine, Call call, const LiveRule& rule, Target target);

/// Removes the key's plain form, and says whether it had one.
io::Task<bool> drop_plain(Engine& engine, std::string_view key, const LiveRule& rule);

/// The reply to a read, if the plain key is the one to give it.
io::Task<std::optional<resp::Frame>> read_in_place(Engine& engine, Call call, const LiveRule& rule);

}  // namespace keyfan::grouped
