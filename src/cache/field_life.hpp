#pragma once

#include "engine/engine.hpp"

namespace keyfan::cache {

/// Whether the reply shows fields of a hash, on servers where those can expire. A count is no such reply:
/// Redis itself counts a field until it has removed it, and then tells of that.
bool shows_fields(const Engine& engine, const Call& call);

/// For such a command: how long until the first of its fields expires, and 0 if that cannot be told.
io::Task<parts::Millis> life_of_fields(Engine& engine, Call call, bool may_be_split);

}  // namespace keyfan::cache
