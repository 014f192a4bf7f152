#include "forms/replicated/copies.hpp"

#include "parts/layout.hpp"

namespace keyfan::replicated {
namespace {

void write_name(std::uint32_t rule_number, cluster::Slot slot, std::string_view role, std::string_view key,
                std::string& out) {
  out.assign(parts::reserved_prefix).append(std::to_string(rule_number));
  out.append(":{").append(cluster::tag_for(slot)).append("}:").append(role).append(":").append(key);
}

std::string name_of(const Copies& copies, cluster::Slot slot, std::string_view role) {
  std::string name;
  write_name(copies.rule_number, slot, role, copies.key, name);
  return name;
}

}  // namespace

Copies::Copies(std::string_view name, const LiveRule& rule)
    : key(name), rule_number(rule.number), count(rule.layout.copies), max_stale(rule.max_stale) {}

std::vector<cluster::Slot> Copies::slots() const {
  const parts::Layout placement{.start = cluster::slot_of(key)};
  std::vector<cluster::Slot> result;
  result.reserve(count);
  for (std::uint32_t number = 1; number <= count; ++number) result.push_back(placement.slot(number));
  return result;
}

std::string Copies::copy(cluster::Slot slot) const { return name_of(*this, slot, "copy"); }
std::string Copies::token(cluster::Slot slot) const { return name_of(*this, slot, "token"); }
std::string Copies::horizon() const { return name_of(*this, cluster::slot_of(key), "horizon"); }

void name_copy(std::uint32_t rule_number, cluster::Slot slot, std::string_view key, std::string& out) {
  write_name(rule_number, slot, "copy", key, out);
}

}  // namespace keyfan::replicated
