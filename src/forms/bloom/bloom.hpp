#pragma once

#include "forms/splitting/split_form.hpp"

namespace keyfan::bloom {

/// `sharded_bloom`: RedisBloom's commands on stock Redis. A filter is split from its first item. It is a
/// chain of layers, each cut into shards, and an item belongs to one shard of each; see shards.hpp.
const SplitForm& form();

/// SplitForm::copy.
io::Task<> copy_value(const stores::Transfer& transfer, stores::Hold& source, stores::Copy& copy);

}  // namespace keyfan::bloom
