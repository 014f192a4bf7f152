#pragma once

#include <optional>
#include <string>
#include <vector>

#include "forms/fields/field_form.hpp"

// From the names that nodes store to the keys that clients see. SCAN, KEYS, RANDOMKEY and DBSIZE all come
// through here.
namespace keyfan::listing {

/// The logical keys that stored names stand for: none for keyfan's own names, nor for a split key that is
/// dying or has expired.
io::Task<std::vector<std::string>> logical_keys(Engine& engine, std::vector<std::string> names);

/// A listing goes round the nodes up to four times, in this order, so that it misses no key that changes its
/// form.
enum class Lap : std::uint8_t {
  names,     ///< Keys under their own names, but for those of the other laps.
  slots,     ///< Keys under packing rules, a slot at one instant.
  unpacked,  ///< Only after a page that `may_miss_unpacked`: plain keys under packing rules, once more.
  hosts,     ///< Keys that are fields of hosts.
};
/// Those that may find a key for the filter.
std::vector<Lap> laps(const Engine& engine, const Filter& filter, bool with_unpacked);
/// Tells the rules that decide a key's lap from any others.
std::string holding_rules(const Engine& engine);

/// One step of a lap on one node.
io::Task<Page> page(Engine& engine, Stop stop, Lap lap, std::uint64_t cursor, std::int64_t count,
                    Filter filter);

/// Whether any rule in force may have split a key.
bool may_split(const Engine& engine);

}  // namespace keyfan::listing
