#pragma once

#include <cstdint>

#include "forms/bucketed/collection.hpp"
#include "parts/store.hpp"

namespace keyfan::bucketed {

/// Ends the split key that `seen` showed if it has no element, as Redis does. The search for one starts at
/// `first_bucket` and stops at the first find, so it is short unless the key is nearly empty. Where
/// elements `may_have_expired`, it picks one, since a length still counts those.
io::Task<> end_when_empty(parts::Store& store, const Collection& type, parts::Seen seen,
                          std::uint32_t first_bucket, bool may_have_expired = false);

}  // namespace keyfan::bucketed
