#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/engine.hpp"

// Under a `volatile-*` policy, evicting a descriptor alone would free nothing, and Redis would go on to evict
// every other key with a TTL. So it may evict the parts of an expiring string or `evictable` collection too.
namespace keyfan::splitting {

/// Has the janitor free the parts as soon as the key expires, if that is soon. The key names `id` by now.
void expect_expiry(Engine& engine, const parts::Sighting& seen, parts::Id id,
                   std::optional<parts::NodeTime> at);

/// Await it once a split key has gained an expiry, or an expiring one a layout or, if they are given, parts.
/// Never fails: the janitor makes up for what it leaves undone.
io::Task<> offer_for_eviction(Engine& engine, std::string key,
                              std::optional<parts::PartSet> added = std::nullopt);

/// The same for segments that have entered an expiring list's directory.
io::Task<> offer_segments(Engine& engine, std::string key, std::vector<parts::Id> ids);

/// For the janitor: does that for a stable key if some of a few parts lack their TTL.
io::Task<> check_offer(Engine& engine, parts::Seen seen);

}  // namespace keyfan::splitting
