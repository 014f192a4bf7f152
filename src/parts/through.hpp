#pragma once

#include <cstdint>
#include <string_view>

#include "parts/store.hpp"

// How a client's command reaches a part that a move may have put behind its gate.
namespace keyfan::parts {

/// `name <part> arguments...` on a part of the key that `seen` showed, in RESP2: natively if the key was
/// stable, and through the part's gate if it was moving. `touched` are the elements that it may change.
/// WRONGTYPE means that it did not run. Through a gate, arguments and `touched` together stay under 7,000
/// words, and an integer reply is exact only below 2^53, except that of HINCRBY, which comes as text.
cluster::Command on_part(const Sighting& seen, std::uint32_t part, std::string_view name,
                         resp::Words arguments, resp::Words touched = {});

/// Await it when a part of `seen` answered WRONGTYPE. Gives the key as it is now, after a pause if it is
/// still held. Fails with `outdated` when patience runs out.
io::Task<Seen> reopen(Store& store, Seen seen, Patience& patience);

/// Await it after a write of so many elements. If a move has logged them, it waits while the log is long, as
/// judged by that of one part, so that bulk writers do not outrun the mover. The wait is bounded and cannot
/// fail, whatever the mover does.
io::Task<> wait_for_mover(Store& store, Seen seen, std::uint32_t part, std::int64_t elements);

}  // namespace keyfan::parts
