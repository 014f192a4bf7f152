#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/call.hpp"

namespace keyfan::splitting {

using Frames = std::vector<resp::Frame>;
/// The replies to the first few of some commands. One without a reply has not run, and takes the ordinary
/// way.
using Served = std::vector<std::optional<resp::Frame>>;

/// Serves some commands on one split key at about the cost of one, and in their order. It gives the replies
/// to as many of the first as it has served. It has no effect on the others, nor on any if it fails.
///
/// All must need the same nodes, since whoever waits for a round waits for those.
using Round = io::Task<Frames> (*)(Engine& engine, std::span<const Call> calls);

/// Has one client's commands served together with those that others of this thread have waiting for the same
/// kind of round. Gives the replies to some of the first. With none, the first must take the ordinary way.
/// Never fails.
io::Task<Served> in_round(Engine& engine, Round round, std::span<const Call> calls);

/// What a round gives if the one command that stood for `count` has got this error. None is served if it may
/// concern only some of them.
Frames error_for_all(const resp::Frame& error, std::size_t count);

}  // namespace keyfan::splitting
