#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "forms/bucketed/sorted/ranges.hpp"

// Removal by place in the order without locks, for `transactions: relaxed`. If it takes the last member, the
// key ends. Only a removal that has had no effect fails with io::outdated.
namespace keyfan::bucketed::sorted {

struct Popped {
  std::string name;
  std::string score;
  double number = 0;  ///< The same score.
};

/// Removes the `count` lowest members, or in `reverse` the highest, and gives them in that order. No member
/// goes to two callers.
io::Task<std::vector<Popped>> pop(Engine& engine, parts::Seen seen, bool reverse, std::uint64_t count);

/// Removes a range in bounded batches, and gives how many members went. Ranks are first turned into members,
/// each from its own end, so that two clients who cap a key at once never take it below the cap.
io::Task<std::int64_t> remove_range(parts::Store& store, parts::Seen seen, const Range& range);

}  // namespace keyfan::bucketed::sorted
