#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cluster/slot.hpp"
#include "rules/rule_set.hpp"

// Where packed keys lie. All of this is stored format.
namespace keyfan::packed {

/// Redis's default `hash-max-listpack-value`. One longer field or value would turn its whole bucket into a
/// hash table, for good.
constexpr std::size_t longest = 64;

struct Place {
  cluster::Slot slot{};
  std::string bucket;
  std::string_view field;  ///< Views the key.
};

/// What all keys of the rule start with, and so no field holds.
std::string prefix_of(const LiveRule& rule);

/// For a key that the rule matches. Nothing if its name is too long ever to be packed.
std::optional<Place> place_of(const LiveRule& rule, std::string_view key);

std::string bucket_name(const LiveRule& rule, std::string_view tag, std::string_view number);
std::uint32_t buckets_per_slot(const LiveRule& rule);

/// The names of all buckets that the rule may have in the slot.
std::vector<std::string> buckets_in(const LiveRule& rule, cluster::Slot slot);

/// The number of the rule whose bucket has this name.
std::optional<std::uint32_t> rule_of_bucket(std::string_view name);

}  // namespace keyfan::packed
