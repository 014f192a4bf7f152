#include "forms/grouped/place.hpp"

#include "parts/layout.hpp"

namespace keyfan::grouped {
namespace {

std::string name_in(cluster::Slot slot, const LiveRule& rule) {
  std::string name{parts::reserved_prefix};
  name.append(std::to_string(rule.number)).append(":{").append(cluster::tag_for(slot)).append("}:");
  return name;
}

}  // namespace

Place place_of(const LiveRule& rule, std::string_view key) {
  const std::size_t cut = key.rfind(rule.layout.separator);
  return {key.substr(0, cut), key.substr(cut + rule.layout.separator.size())};
}

std::string claim_of(const LiveRule& rule, std::string_view key) {
  return name_in(place_of(rule, key).slot(), rule).append("claim:").append(key);
}

std::string seal_of(const LiveRule& rule, std::string_view key) {
  return name_in(cluster::slot_of(key), rule).append("seal");
}

std::string mirrors_in(const LiveRule& rule, cluster::Slot slot) {
  return name_in(slot, rule).append("mirrors");
}

std::string moved_in(const LiveRule& rule, cluster::Slot slot) { return name_in(slot, rule).append("moved"); }

}  // namespace keyfan::grouped
