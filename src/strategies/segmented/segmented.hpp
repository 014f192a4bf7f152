#pragma once

#include "strategies/strategy.hpp"

namespace keyfan::strategies::segmented {

const Strategy& list();

/// LMOVE, RPOPLPUSH or LMPOP, in one step, on keys of one slot in any form.
Reply pop_among(Engine& engine, Call call);

}  // namespace keyfan::strategies::segmented
