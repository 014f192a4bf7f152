#pragma once

#include <array>
#include <string>
#include <string_view>

#include "cluster/slot.hpp"
#include "config/settings.hpp"

namespace keyfan {

/// A numbered database, other than 0. Its keys lie in one slot, under a prefix that clients never see, and
/// no rule applies to them. Stored format; database.lua agrees.
struct Database {
  /// What every stored name of any database starts with.
  static constexpr std::string_view start = "keyfan:db:";

  /// Null for 0. `number` is below config::most_databases.
  static const Database* numbered(unsigned number);
  /// The one that a stored name belongs to, or null.
  static const Database* of(std::string_view name);
  /// A stored name as its client knows it. Any other text stays as it is.
  static std::string_view shown(std::string_view name);

  unsigned number = 0;
  cluster::Slot slot{};
  std::string prefix;
  /// Two names that never exist. A script that declares both cannot start while the slot migrates.
  std::array<std::string, 2> never_keys;
};

/// The name under which a key of this database, or of 0, is stored.
std::string stored_name(unsigned database, std::string_view key);

}  // namespace keyfan
