#pragma once

#include <string>

#include "parts/store.hpp"

namespace keyfan::parts {

/// Where a locked part lists the old values of what was written.
std::string undo_key(const std::string& name);
/// A part and the keys that a move keeps beside it, in the order in which gate.lua takes them.
std::vector<std::string> gate_keys(const std::string& name);
inline std::vector<std::string> gate_keys(const Layout& layout, std::uint32_t part) {
  return gate_keys(layout.name(part));
}

/// Replaces every part by a fence, removes what moves left beside it, and tells the index. Only for a
/// layout that its key will never serve again. Anyone may repeat it. `gated`: a move may have touched it.
/// Unless `patient`, it waits for no node, and fails if it had to leave a part to the janitor.
io::Task<> retire(Store& store, Layout layout, std::string key, bool gated, bool patient = true);

}  // namespace keyfan::parts
