#pragma once

#include "strategies/engine.hpp"

namespace keyfan::strategies::segmented {

/// Cuts the segments of the split list that `seen` showed anew, to `size` elements, from the left and a few
/// at a time: copy, wait for replicas, compare-and-set. Fails with parts::outdated if the list ends
/// meanwhile.
io::Task<> recut(Engine& engine, parts::Seen seen, std::size_t size);

}  // namespace keyfan::strategies::segmented
