#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/engine.hpp"

namespace keyfan::packed {

/// Whether a packed key could match the glob; with none, whether any rule packs.
bool may_match(const Engine& engine, std::optional<std::string_view> glob);

/// The keys that are packed in those of `names` that are buckets.
io::Task<std::vector<std::string>> keys_in(Engine& engine, std::span<const std::string> names);

}  // namespace keyfan::packed
