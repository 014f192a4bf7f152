#pragma once

#include "engine/engine.hpp"

namespace keyfan::segmented {

/// Cuts the segments of the split list that `seen` showed anew, to `size` elements, from the left and a few
/// at a time: copy, wait for replicas, compare-and-set. Fails with io::outdated if the list ends
/// meanwhile.
io::Task<> recut(Engine& engine, parts::Seen seen, std::size_t size);

}  // namespace keyfan::segmented
