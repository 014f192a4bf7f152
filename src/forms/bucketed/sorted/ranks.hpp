#pragma once

#include "forms/splitting/split_form.hpp"

namespace keyfan::bucketed::sorted {

/// ZRANK and ZREVRANK. A member never counts as ahead of itself, even if its score changes meanwhile.
Reply zrank(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);

/// SplitForm::read_together. Several ranks, with any ZSCORE and ZCARD among them, share one script for each
/// bucket, so that all see the same of it. That stops at a member whose score has changed meanwhile.
io::Task<Served> read_with_ranks(Engine& engine, std::span<const Call> calls, const LiveRule& rule,
                                 parts::Seen seen);

}  // namespace keyfan::bucketed::sorted
