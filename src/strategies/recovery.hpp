#pragma once

#include <optional>

#include "parts/record.hpp"
#include "parts/store.hpp"

namespace keyfan::strategies {

/// Before new rules are recorded: looks for data of rules that `known` lacks, which shows that the record was
/// lost or is older than the data. A packed key's bucket carries its rule's number, so under another it would
/// be hidden, or be read as another key.
///
/// `next` is `known` with the new rules at its end. Gives it with the numbers that their data carries, or
/// nothing if there is no such data. Fails with an error for which parts::says_lost holds if some fits no new
/// rule, or several.
io::Task<std::optional<parts::Record>> fit_to_data(parts::Store& store, parts::Record known,
                                                   parts::Record next);

}  // namespace keyfan::strategies
