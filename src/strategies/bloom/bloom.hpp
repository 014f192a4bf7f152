#pragma once

#include "strategies/strategy.hpp"

namespace keyfan::strategies::bloom {

/// `sharded_bloom`: RedisBloom's commands on stock Redis. A filter is split from its first item. It is a
/// chain of layers, each cut into shards, and an item belongs to one shard of each; see shards.hpp.
const Strategy& strategy();

/// Whether this is one of RedisBloom's commands that the servers do not have, so that only a rule serves it.
bool servers_lack(const cluster::CommandInfo& info);

/// For `keyfan explain`: the size and error rate of the key's filter, or of the one that the command would
/// create. Empty if there is neither.
std::string summary(const Call& call, const LiveRule& rule, const parts::Sighting& seen);

}  // namespace keyfan::strategies::bloom
