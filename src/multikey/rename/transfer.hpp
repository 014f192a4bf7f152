#pragma once

#include "multikey/rename/journal.hpp"

namespace keyfan::rename {

/// These give true if the destination has the value, and false if it has another that was not to be replaced.
/// They fail with io::outdated, having changed nothing, if the source is no longer as it was seen.
io::Task<bool> transfer_plain(const Transfer& transfer);
io::Task<bool> transfer_split(const Transfer& transfer);
io::Task<bool> transfer_to_sibling(const Transfer& transfer);

/// Sees a rename through whose owner has left its parcel behind.
io::Task<> forward_parcel(Engine& engine, const journal::Entry& entry, parts::Seen parcel);

}  // namespace keyfan::rename
