#pragma once

#include "strategies/strategy.hpp"

namespace keyfan::strategies::bucketed {

/// `bucketed_hash`: a big hash is many small ones, and a field's bucket follows from its name.
const Strategy& hash();

}  // namespace keyfan::strategies::bucketed
