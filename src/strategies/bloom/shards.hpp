#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "parts/replicas.hpp"
#include "strategies/bloom/shape.hpp"
#include "strategies/engine.hpp"

/// The commands on a filter's shards. Every shard is in the layout from the start, so it gets a fence whether
/// or not it exists, and any lease may create it: a write to a shard that is not known to be used also sets
/// the marker, its last bit, which makes Redis allocate it whole. Other commands only read the marker.
namespace keyfan::strategies::bloom {

/// An item, and the reply for it once there is one: whether it was new to a write, or is known to a read.
struct Item {
  std::string_view text;
  std::optional<bool> answer;
};

/// What came of the items that got no answer, and which shards are new.
struct Visit {
  parts::PartSet created;  ///< Shards not known as used that a write has, or may have, reached.
  bool fenced = false;
  bool lost = false;  ///< A used shard lacks its marker.
  std::string error;  ///< One of unknown outcome, if there is any such.
};

/// Adds or looks up the items that have no answer yet, in their order, with one command for each shard.
io::Task<Visit> visit(Engine& engine, const parts::Layout& layout, Shape shape, std::span<Item> items,
                      bool writes);

/// Notes in the descriptor that these shards exist, once replicas have them. It may give up: until a later
/// write succeeds in this, their loss would go unnoticed.
io::Task<> note_used(Engine& engine, parts::Seen seen, parts::PartSet shards, parts::ReplicaBarrier barrier);

/// The number of items, estimated from the bits that are set.
io::Task<std::int64_t> count_items(Engine& engine, parts::Seen seen, Shape shape);

/// BF.ADD on a used shard, or BF.EXISTS on any.
bool item_shortcut(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut);

/// An item's reply.
std::string_view frame_of(bool answer, resp::Protocol protocol);

}  // namespace keyfan::strategies::bloom
