#pragma once

#include "engine/form.hpp"
#include "forms/bucketed/reader.hpp"

namespace keyfan::bucketed {

/// One step of HSCAN or its kin. The cursor is below 2^53 and valid on any proxy. One from another layout
/// of the key starts over, which repeats elements, as a scan may, and misses none.
Reply scan(Reader reader, Call call);

}  // namespace keyfan::bucketed
