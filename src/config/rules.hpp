#pragma once

#include <cstddef>
#include <string>

#include "config/field.hpp"
#include "config/settings.hpp"

namespace keyfan::config {

constexpr std::size_t max_glob_size = 1024;

/// Reads one item of a `rules:` list. Throws Error.
Rule read_rule(const Field& item);

/// The rule on one line: its name, globs, strategy and every setting of that strategy.
std::string describe(const Rule& rule);

/// Whether a Bloom filter that nobody reserved starts with the rule's `shards`, and not small.
bool starts_sharded(const Rule& rule);

}  // namespace keyfan::config
