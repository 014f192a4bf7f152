#pragma once

#include "forms/splitting/splitting.hpp"

namespace keyfan {

/// The policy of one node, from its INFO.
splitting::Eviction eviction_in(std::string_view info);

/// Asks the primaries, and tells all threads whether leases may be trusted.
io::Task<splitting::Eviction> read_eviction(Engine& engine);

/// Whether the cluster's eviction policy lets this rule split a collection. If not, the log says so, once.
io::Task<bool> may_split(Engine& engine, const LiveRule& rule);

/// Whether `may_split` would have said no when this thread last asked the cluster.
bool was_kept_whole(Engine& engine, const LiveRule& rule);

/// Whether the key is a split collection that the policy exposes to losing single parts, against its rule.
io::Task<bool> is_exposed(Engine& engine, parts::Seen seen);
/// Makes such a key an ordinary one, if its node can hold it. False if it is not such a key.
io::Task<bool> shelter(Engine& engine, std::string key, const LiveRule& rule);

}  // namespace keyfan
