#pragma once

#include "multikey/rename/journal.hpp"

namespace keyfan::rename {

enum class Rejoining : std::uint8_t {
  changed,  ///< The source or the parcel has: look again.
  done,
  conflict,  ///< Joining would lose a value.
};

/// Ends a RENAMENX both of whose names were written while its value was a parcel, as if it had found the
/// destination taken at once: what the source has gained is added to a collection of the same type. Short of
/// `done`, nothing has changed.
io::Task<Rejoining> rejoin(const Site& source, const journal::Entry& entry);

}  // namespace keyfan::rename
