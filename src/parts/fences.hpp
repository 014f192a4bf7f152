#pragma once

#include <string>

#include "parts/store.hpp"

namespace keyfan::parts {

/// Replaces every part by a fence, removes what moves left beside it, and tells the index. Only for a
/// layout that its key will never serve again. Anyone may repeat it. `gated`: a move may have touched it.
io::Task<> retire(Store& store, Layout layout, std::string key, bool gated);

}  // namespace keyfan::parts
