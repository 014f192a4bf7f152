#pragma once

#include "strategies/rename/journal.hpp"

namespace keyfan::strategies::rename {

/// One attempt at a RENAME, RENAMENX or COPY between two different names.
struct Transfer {
  [[nodiscard]] Engine& engine() const { return *source.engine; }

  Site source;
  Site destination;
  /// Recent looks. The source existed, and if split it was stable.
  parts::Seen at_source;
  parts::Seen at_destination;
  bool keeps_source = false;
  bool replaces = false;
};

/// These give true if the destination has the value, and false if it has another that was not to be replaced.
/// They fail with parts::outdated, having changed nothing, if the source is no longer as it was seen.
io::Task<bool> transfer_plain(const Transfer& transfer);
io::Task<bool> transfer_split(const Transfer& transfer);
io::Task<bool> transfer_to_sibling(const Transfer& transfer);

/// Sees a rename through whose owner has left its parcel behind.
io::Task<> forward_parcel(Engine& engine, const journal::Entry& entry, parts::Seen parcel);

}  // namespace keyfan::strategies::rename
