#pragma once

#include "forms/splitting/split_form.hpp"

// One client's pipelined reads of a split key. None may miss a write that an earlier one shows.
namespace keyfan::splitting {

/// Whether a command only reads a split key of that kind, with a request and a reply that are both short.
bool is_short_read(const Call& call, parts::Kind kind);

/// SplitForm::read_together. Reads that each ask all their parts at once reach every part in their order, so
/// they run side by side. Once one has had to ask again, the replies to those behind it are dropped.
io::Task<Served> read_in_order(Engine& engine, std::span<const Call> calls, const LiveRule& rule,
                               parts::Seen seen);

}  // namespace keyfan::splitting
