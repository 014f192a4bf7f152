#pragma once

#include "engine/engine.hpp"

namespace keyfan::cache {

/// Makes a string, plain or split, expire no earlier than `expiry`. Fails with io::outdated, having
/// changed nothing, if its expiry is no longer the one in `seen`.
io::Task<> extend(Engine& engine, parts::Seen seen, io::Instant expiry);

}  // namespace keyfan::cache
