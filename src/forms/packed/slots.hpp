#pragma once

#include "forms/fields/field_form.hpp"

/// Listing the keys of packing rules. SCAN reaches a key's own name and its bucket at different times, and
/// would miss a key that goes from one to the other. Both lie in one slot, so that is read at one instant
/// instead.
///
/// Redis lists a slot's names only all at once. So in a slot with very many, plain keys stay plain, and are
/// left to SCAN: before the buckets are read, and again afterwards.
namespace keyfan::packed {

/// What SCAN gave, less the names that `slots_page` will give.
io::Task<std::vector<std::string>> without_those_of_slots(Engine& engine, std::vector<std::string> names);

/// The keys of whole slots, from `cursor` on, until there are about `count`.
io::Task<listing::Page> slots_page(Engine& engine, listing::Stop stop, std::uint64_t cursor,
                                   std::int64_t count, std::optional<std::string_view> type);

}  // namespace keyfan::packed
