#include "forms/packed/place.hpp"

#include <algorithm>

#include "config/glob.hpp"
#include "parts/layout.hpp"
#include "resp/words.hpp"

namespace keyfan::packed {
namespace {

constexpr std::uint64_t fields_per_bucket = 100;

}  // namespace

std::string bucket_name(const LiveRule& rule, std::string_view tag, std::string_view number) {
  std::string name{parts::reserved_prefix};
  return name.append(std::to_string(rule.number)).append(":{").append(tag).append("}:pack:").append(number);
}

std::uint32_t buckets_per_slot(const LiveRule& rule) {
  constexpr std::uint64_t keys_per_step = fields_per_bucket * cluster::slot_count;
  return static_cast<std::uint32_t>(
      (std::max<std::uint64_t>(rule.layout.expected_keys, 1) - 1) / keys_per_step + 1);
}

std::string prefix_of(const LiveRule& rule) {
  std::string common = config::split_glob(rule.match.front()).prefix;
  for (std::size_t i = 1; i < rule.match.size(); ++i) {
    const std::string other = config::split_glob(rule.match[i]).prefix;
    common.erase(std::ranges::mismatch(common, other).in1, common.end());
  }
  return common;
}

std::optional<Place> place_of(const LiveRule& rule, std::string_view key) {
  Place place{.slot = cluster::slot_of(key), .field = key.substr(prefix_of(rule).size())};
  if (place.field.size() > longest) return std::nullopt;
  place.bucket = bucket_name(rule, cluster::tag_for(place.slot),
                             std::to_string(parts::bucket_of(place.field, buckets_per_slot(rule))));
  return place;
}

std::vector<std::string> buckets_in(const LiveRule& rule, cluster::Slot slot) {
  std::vector<std::string> names;
  names.reserve(buckets_per_slot(rule));
  for (std::uint32_t number = 0; number < buckets_per_slot(rule); ++number)
    names.push_back(bucket_name(rule, cluster::tag_for(slot), std::to_string(number)));
  return names;
}

std::optional<std::uint32_t> rule_of_bucket(std::string_view name) {
  if (!name.starts_with(parts::reserved_prefix)) return std::nullopt;
  name.remove_prefix(parts::reserved_prefix.size());
  const auto number = resp::to_number<std::uint32_t>(resp::next_word(name, ':'));
  resp::next_word(name, ':');
  return name.starts_with("pack:") ? number : std::nullopt;
}

}  // namespace keyfan::packed
