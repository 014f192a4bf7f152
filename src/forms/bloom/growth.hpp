#pragma once

#include "engine/engine.hpp"
#include "forms/bloom/shape.hpp"
#include "parts/replicas.hpp"

// The two changes that a filter's descriptor sees. Neither moves an item, and no command waits for a replica.
namespace keyfan::bloom {

/// The shape of the filter that `seen` showed, which it views. Fails if that is damaged.
io::Task<Shape> shape_of(parts::Seen seen);

/// Gives the filter that `seen` showed another layer, unless it has got one since, and gives it as it is
/// then. Fails with io::outdated if the key is no longer that filter, or is being moved.
///
/// The layer depends only on the shape. So if a failover drops this step, the next adds the same again.
io::Task<parts::Seen> grow(Engine& engine, parts::Seen seen, const LiveRule& rule);

/// Notes in the background that these parts exist, once replicas have them; `barrier` is from before they
/// were written. It may give up: until a later write succeeds in this, their loss would go unnoticed.
void note_used(Engine& engine, const std::string& key, parts::Id id, const parts::PartSet& created,
               const parts::ReplicaBarrier& barrier);

/// Whether the nodes answer on which a filter of so many parts would lie. If not, it stays in one part.
io::Task<bool> can_reach(Engine& engine, std::string key, std::uint32_t parts);

}  // namespace keyfan::bloom
