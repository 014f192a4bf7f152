#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/settings.hpp"

namespace keyfan::advice {

enum class Problem : std::uint8_t {
  big_hash,
  big_set,
  big_zset,
  big_list,
  big_string,
  big_bitmap,
  hot_reads,    ///< Many reads: `cache`.
  hot_bytes,    ///< Reads that fill a node's link: `replicated`.
  hot_ranking,  ///< Many reads of a sorted set's first members: `top`.
  hot_writes,   ///< Many writes to a collection: its split, however small it is.
};

/// The rule that would help `key`.
config::Rule suggest_rule(std::string_view key, Problem problem);

/// Adds to `rule` what helps against `problem`.
void add_remedy(config::Rule& rule, Problem problem);

/// A readable rule name: the letters and digits of `text`, after `prefix`.
std::string rule_name(std::string_view prefix, std::string_view text);
/// What stands for one key in a rule's name, which is a label of metrics that anyone may read.
std::string alias_of(std::string_view key);

/// A glob that matches only `text`, also beside other globs. It may be longer than a rule allows.
std::string escape_glob(std::string_view text);

/// A glob that a rule may have, and that matches only `key`. Where the limit on a glob's length rules that
/// out, a star stands for the middle of the name.
std::string literal_glob(std::string_view key);

/// A rule's name, match, strategy, `split_at`, `expected_keys`, `cache` and `top` as one line of YAML. The
/// globs are wildcards and results of the functions above; the name is a result of `rule_name`.
std::string rule_line(const config::Rule& rule);

}  // namespace keyfan::advice
