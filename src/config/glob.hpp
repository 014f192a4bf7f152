#pragma once

#include <string>
#include <string_view>

namespace keyfan::config {

/// Whether `text` matches as in Redis: `*`, `?`, `[a-z]`, `[^abc]` and `\` escapes, byte by byte.
/// As there, only the empty pattern matches empty text; KEYS and SCAN treat a lone `*` as "no filter".
/// Allocates nothing, and takes at most `pattern.size() * text.size()` steps.
bool glob_match(std::string_view pattern, std::string_view text);

/// True only if `wide` matches every non-empty text that `narrow` matches. It may miss exotic cases.
bool glob_covers(std::string_view wide, std::string_view narrow);

/// False only if no text matches both.
bool globs_may_overlap(std::string_view one, std::string_view other);

/// A Lua pattern that matches the same texts, but for the empty one.
std::string as_lua_pattern(std::string_view pattern);

/// A glob cut before its first wildcard.
struct GlobParts {
  std::string prefix;     ///< What every match starts with, escapes resolved.
  std::string_view rest;  ///< Empty, or a glob that starts with a wildcard. Views the pattern.
};

GlobParts split_glob(std::string_view pattern);

}  // namespace keyfan::config
