#pragma once

#include "strategies/strategy.hpp"

namespace keyfan::strategies::bloom {

/// `sharded_bloom`: RedisBloom's commands on stock Redis. A filter is split from its first item. Each shard
/// is a whole filter in a string, and an item belongs to one, so adding or testing it is one BITFIELD.
const Strategy& strategy();

}  // namespace keyfan::strategies::bloom
