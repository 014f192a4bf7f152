#pragma once

#include <optional>
#include <string>
#include <vector>

#include "strategies/engine.hpp"

// From the names that nodes store to the keys that clients see. SCAN, KEYS, RANDOMKEY and DBSIZE all come
// through here, so this is the one place for a strategy whose keys are not names of their own.
namespace keyfan::strategies::listing {

struct Filter {
  std::optional<std::string_view> match;
  std::optional<std::string_view> type;
};

struct Page {
  std::uint64_t cursor = 0;  ///< The node's own.
  std::vector<std::string> keys;
};

/// The logical keys that stored names stand for: none for keyfan's own names, nor for a split key that is
/// dying or has expired.
io::Task<std::vector<std::string>> logical_keys(Engine& engine, std::vector<std::string> names,
                                                std::optional<std::string_view> type = std::nullopt);

/// One step of SCAN on one node.
io::Task<Page> page(Engine& engine, config::Address node, std::uint64_t cursor, std::int64_t count,
                    Filter filter);

/// Whether any rule in force may have split a key.
bool may_split(const Engine& engine);

}  // namespace keyfan::strategies::listing
