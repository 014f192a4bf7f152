#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "forms/bucketed/collection.hpp"

// An empty bucket is not stored, and nothing counts a collection's elements. But they fall on buckets evenly,
// so a node that has lost its buckets stands out, even after it has been written to again.
namespace keyfan::bucketed {

/// The lengths of one node's buckets.
using Lengths = std::vector<std::int64_t>;

/// The places in `nodes` of those that hold fewer elements than chance explains.
std::vector<std::size_t> short_nodes(std::span<const Lengths> nodes);

/// For CollectionForm.
io::Task<std::vector<std::string>> lost_parts(Engine& engine, const Collection& type, parts::Seen seen);

}  // namespace keyfan::bucketed
