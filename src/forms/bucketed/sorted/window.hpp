#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/score_range.hpp"
#include "forms/bucketed/reader.hpp"

/// What sorted sets add to the bucket mechanism: order.
namespace keyfan::bucketed::sorted {

using scores::Cut;
using scores::is_portable;
using scores::MemberWriter;
using scores::printed;
using scores::Range;
using scores::text_of;
using scores::to_score;
using scores::Window;

/// Reads up to `count` members of one bucket with their scores, after the first `skip` in the window.
Query page_of(std::uint32_t bucket, const Window& window, bool reverse, std::uint64_t skip,
              std::uint64_t count);

/// Counts one bucket's members in the window.
Query size_of(std::uint32_t bucket, const Window& window);
/// How many members each bucket has in the window.
io::Task<std::vector<std::uint64_t>> sizes_in(Reader& reader, const Window& window);
io::Task<std::uint64_t> count_in(Reader& reader, const Window& window);

/// Narrows the window from its start, or in `reverse` from its end, by nearly `offset` members, and gives how
/// many are still to be skipped. It bisects on score and member: each step reads one member and a count from
/// every bucket.
io::Task<std::uint64_t> advance(Reader& reader, Window& window, bool reverse, std::uint64_t offset);

}  // namespace keyfan::bucketed::sorted
