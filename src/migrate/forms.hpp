#pragma once

#include <span>

#include "parts/sighting.hpp"
#include "rules/record.hpp"

// Which stored data one rule can take over from another as it is.
namespace keyfan::migration {

/// Whether a key that is stored under `from` can stay as it is under `to`. A descriptor describes itself, so
/// any rule that splits its kind will do.
bool keeps_form(const LiveRule& from, const LiveRule& to);

/// False only if every key that the list `from` gives to its rule at `place` keeps its form under the list
/// `to`. With the lists swapped: false only if the rule gains no key that was stored another way.
bool may_lose_keys(std::span<const LiveRule> from, std::size_t place, std::span<const LiveRule> to);

/// Whether the rule serves split keys of this kind. It may be null.
bool serves(const LiveRule* rule, parts::Kind kind);

}  // namespace keyfan::migration
