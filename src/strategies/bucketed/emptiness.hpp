#pragma once

#include <cstdint>

#include "parts/store.hpp"
#include "strategies/bucketed/collection.hpp"

namespace keyfan::strategies::bucketed {

/// Ends the split key that `seen` showed if it has no element, as Redis does. The search for one starts at
/// `first_bucket` and stops at the first find, so it is short unless the key is nearly empty.
io::Task<> end_when_empty(parts::Store& store, const Collection& type, parts::Seen seen,
                          std::uint32_t first_bucket);

}  // namespace keyfan::strategies::bucketed
