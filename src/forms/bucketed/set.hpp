#pragma once

#include "engine/engine.hpp"

namespace keyfan::bucketed {

/// SUNION, SINTER, SDIFF, their STORE forms and SINTERCARD, on keys in any slots and under any rules or none.
Reply set_algebra(Engine& engine, Call call);

/// SMOVE. Unless Redis can run it as it is, the member is added before it is removed, so a crash may leave it
/// in both sets but never in neither.
Reply smove(Engine& engine, Call call);

}  // namespace keyfan::bucketed
