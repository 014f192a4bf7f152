#pragma once

#include "strategies/strategy.hpp"

/// Strings that are cut into fixed ranges of bytes, each a part of its own, and absent where never written.
namespace keyfan::strategies::chunked {

/// The two differ only in their name and their default `part_size`.
const Strategy& string();
const Strategy& bitmap();

/// BITOP on any mix of keys, in bounded batches.
Reply bitop(Engine& engine, Call call);

}  // namespace keyfan::strategies::chunked
