#pragma once

#include "forms/splitting/split_form.hpp"

namespace keyfan::bucketed::sorted {

/// ZRANK and ZREVRANK. A member never counts as ahead of itself, even if its score changes meanwhile.
Reply zrank(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);

/// The first of a burst's reads, as far as they ask for a member's rank or score. None unless several ask for
/// a rank.
std::span<const Call> leading_ranks(std::span<const Call> calls);
/// Serves those by one script for each bucket, so that all see the same of it. It stops at a member whose
/// score has changed meanwhile.
io::Task<Served> rank_together(Engine& engine, std::span<const Call> calls, parts::Seen seen);

}  // namespace keyfan::bucketed::sorted
