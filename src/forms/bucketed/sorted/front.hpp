#pragma once

#include "engine/engine.hpp"
#include "forms/bucketed/sorted/removal.hpp"

/// Removal from an end of a sorted set, under locks. The first command reads that end's **front**: its next
/// members, enough for the transaction's other commands too. Those then wait for no answer, so all their work
/// leaves together.
namespace keyfan::bucketed::sorted::front {

/// Removes the `count` lowest or highest members, and gives them in that order.
io::Task<std::vector<Popped>> pop(Engine& engine, parts::Seen seen, bool highest, std::uint64_t count);

/// Removes the members of a range, and gives how many.
io::Task<std::int64_t> remove_range(Engine& engine, parts::Seen seen, const Range& range);

/// Before any other write: notes that the member gets this score, or that anything may change. Without locks,
/// it does nothing.
void note_score(const parts::Sighting& seen, std::string_view member, double score);
void forget(const parts::Sighting& seen);

}  // namespace keyfan::bucketed::sorted::front
