#pragma once

#include "engine/engine.hpp"

namespace keyfan {

/// Runs MSET, MGET, DEL or one of their kin in one step, on keys of one slot that may be split, locked or
/// packed. Split keys that it only reads stay as they are. Those that it ends are held first.
Reply at_once(Engine& engine, Call call);

}  // namespace keyfan
