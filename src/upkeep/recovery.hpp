#pragma once

#include <optional>

#include "parts/store.hpp"
#include "rules/record.hpp"

namespace keyfan::upkeep {

/// Before new rules are recorded: looks for data of rules that `known` lacks, which shows that the record was
/// lost or is older than the data. A packed key's bucket carries its rule's number, so under another it would
/// be hidden, or be read as another key.
///
/// `next` is `known` with the new rules at its end. Gives it with the numbers that their data carries, or
/// nothing if there is no such data. Fails with rules::lost_record if some fits no new
/// rule, or several.
io::Task<std::optional<rules::Record>> fit_to_data(parts::Store& store, rules::Record known,
                                                   rules::Record next);

}  // namespace keyfan::upkeep
