#pragma once

#include "parts/store.hpp"

// A `volatile-*` policy evicts only keys with a TTL, so the parts of an expiring key may get one that never
// comes. No part has one while its key has none, whoever crashes or stalls: who gives TTLs first takes a new
// move number, and who ends the key's expiry first shuts out all earlier numbers at every part's gate.
namespace keyfan::parts {

/// Gives these parts of the stable, expiring key that `seen` showed a TTL. False, with none given, if its
/// descriptor has changed since. A list's `segment_ids` must have been in its directory before `seen` was
/// read, since an abort reaches only the gates of those that it finds there.
io::Task<bool> make_evictable(Store& store, Seen seen, PartSet parts, std::vector<Id> segment_ids = {});

/// Takes the TTLs from the parts of the split key that `seen` showed, and then its expiry from the key.
/// False, with the key still expiring, if someone else came first.
io::Task<bool> persist(Store& store, Seen seen);

}  // namespace keyfan::parts
