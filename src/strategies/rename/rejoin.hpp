#pragma once

#include "strategies/rename/journal.hpp"

namespace keyfan::strategies::rename {

/// Ends a RENAMENX both of whose names were written while its value was a parcel, as if it had found the
/// destination taken at once. So what the source has gained goes on top of a collection of the same type, and
/// replaces any other value. False, with nothing changed, if the source or the parcel has changed: look
/// again.
io::Task<bool> rejoin(const Site& source, const journal::Entry& entry);

}  // namespace keyfan::strategies::rename
