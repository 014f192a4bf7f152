#pragma once

#include "strategies/engine.hpp"

namespace keyfan::hot {

/// Makes a string, plain or split, expire no earlier than `expiry`. Fails with parts::outdated, having
/// changed nothing, if its expiry is no longer the one in `seen`.
io::Task<> extend(strategies::Engine& engine, parts::Seen seen, io::Instant expiry);

}  // namespace keyfan::hot
