#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "forms/bloom/shape.hpp"

/// The commands on a filter's shards. Every shard is in the layout before it is written, so it gets a fence
/// whether or not it exists, and anyone may create it.
///
/// An item has one shard in each layer, and goes into the first of those that has room. A shard counts its
/// own items, and the first item that it turns away seals it; after that it never changes. So two writers of
/// an item meet in one shard, and whoever finds the last shard that it knows of unsealed has missed no layer,
/// however old its lease.
namespace keyfan::bloom {

/// Whether the item was new to a write, or is known to a read; or that a NONSCALING filter had no room for
/// it.
enum class Answer : std::uint8_t { no, yes, full };

struct Item {
  Hash hash;
  std::optional<Answer> answer;
};

/// What came of the items that got no answer, and which parts are new.
struct Visit {
  parts::PartSet created;  ///< Parts not known as used that a write has, or may have, reached.
  bool outgrown = false;   ///< Some item belongs beyond the shape's last layer.
  bool fenced = false;
  bool lost = false;  ///< A used part lacks its marker.
  std::string error;  ///< One of unknown outcome, if there is any such.
};

/// These two work on the items that have no answer yet, with one command for each part.
io::Task<Visit> look_up(Engine& engine, const parts::Layout& layout, const Shape& shape,
                        std::span<Item> items);
/// An item that meets a shard which has just been sealed stays unanswered, with nothing in the result to say
/// so.
io::Task<Visit> add(Engine& engine, const parts::Layout& layout, const Shape& shape, std::span<Item> items);

io::Task<std::int64_t> count_items(Engine& engine, parts::Seen seen, const Shape& shape);

/// For a filter of one tier: BF.ADD on a used part, or BF.EXISTS on any.
bool item_shortcut(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut);

/// An item's reply.
std::string_view frame_of(Answer answer, resp::Protocol protocol);

}  // namespace keyfan::bloom
