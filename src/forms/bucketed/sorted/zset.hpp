#pragma once

#include "engine/engine.hpp"

namespace keyfan::bucketed::sorted {

// Commands of several keys, under any rules or none. Plain keys in one slot get Redis's own command.

/// ZUNION, ZINTER, ZDIFF, their STORE forms, and ZINTERCARD.
Reply algebra(Engine& engine, Call call);
Reply zrangestore(Engine& engine, Call call);
/// Its keys must share a slot.
Reply zmpop(Engine& engine, Call call);

}  // namespace keyfan::bucketed::sorted
