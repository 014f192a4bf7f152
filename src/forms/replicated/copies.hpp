#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/slot.hpp"
#include "parts/timing.hpp"
#include "rules/rule_set.hpp"

namespace keyfan::replicated {

/// A key with a longer name has no copies, since each of them repeats the name. Stored format.
constexpr std::size_t longest_key = 4096;

/// Where one key's copies lie, and what they are called. Stored format. It does not refer to its rule, so it
/// may outlive a reload.
struct Copies {
  Copies(std::string_view name, const LiveRule& rule);

  /// One for each copy, all different, and none the key's own.
  [[nodiscard]] std::vector<cluster::Slot> slots() const;
  /// `keyfan:<rule>:{tag}:copy:<key>`
  [[nodiscard]] std::string copy(cluster::Slot slot) const;
  /// `keyfan:<rule>:{tag}:token:<key>`: a refill's leave to install the copy in that slot.
  [[nodiscard]] std::string token(cluster::Slot slot) const;
  /// `keyfan:<rule>:{tag}:horizon:<key>`, in the key's slot. It expires no sooner than any copy does.
  [[nodiscard]] std::string horizon() const;

  std::string key;
  std::uint32_t rule_number;
  std::uint32_t count;
  parts::Millis max_stale;
};

/// As Copies::copy, into a string that the caller reuses.
void name_copy(std::uint32_t rule_number, cluster::Slot slot, std::string_view key, std::string& out);

}  // namespace keyfan::replicated
