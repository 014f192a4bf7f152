#include "config/glob.hpp"

#include <algorithm>
#include <cctype>
#include <climits>
#include <cstddef>

namespace keyfan::config {
namespace {

bool is_wildcard(char c) { return c == '*' || c == '?' || c == '['; }

/// Reads the byte at `at`, or the one that it escapes. A final backslash stands for itself.
char take_literal(std::string_view pattern, std::size_t& at) {
  if (pattern[at] == '\\' && at + 1 < pattern.size()) ++at;
  return pattern[at++];
}

/// Reads a class from just after its `[`. One that is never closed ends with the pattern.
bool take_class(std::string_view pattern, std::size_t& at, char c) {
  const bool negated = at < pattern.size() && pattern[at] == '^';
  if (negated) ++at;
  bool listed = false;
  while (at < pattern.size() && pattern[at] != ']') {
    if (pattern[at] != '\\' && at + 2 < pattern.size() && pattern[at + 1] == '-') {
      const auto [low, high] = std::minmax(pattern[at], pattern[at + 2]);
      listed |= low <= c && c <= high;
      at += 3;
    } else {
      listed |= take_literal(pattern, at) == c;
    }
  }
  if (at < pattern.size()) ++at;
  return listed != negated;
}

/// Moves `at` past one element, and says whether that element accepts `c`.
bool take_element(std::string_view pattern, std::size_t& at, char c) {
  if (pattern[at] == '[') return take_class(pattern, ++at, c);
  const bool any = pattern[at] == '?';
  return take_literal(pattern, at) == c || any;
}

/// Lines `pattern` up with a subject of `size` bytes. `take(at, position)` pairs one element with the
/// subject and advances both; `skip(position)` gives one more piece of the subject to a star.
/// Only the latest star is ever retried: whatever an earlier one could swallow, it can swallow too.
template <typename Take, typename Skip>
bool align(std::string_view pattern, std::size_t size, Take take, Skip skip) {
  std::size_t at = 0;
  std::size_t position = 0;
  std::size_t after_star = 0;
  std::size_t swallowed = 0;
  while (position < size) {
    if (at < pattern.size() && pattern[at] == '*') {
      after_star = ++at;
      if (at == pattern.size()) return true;
      swallowed = position;
    } else if (at == pattern.size() || !take(at, position)) {
      if (after_star == 0) return false;
      skip(swallowed);
      at = after_star;
      position = swallowed;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

}  // namespace

bool glob_match(std::string_view pattern, std::string_view text) {
  if (text.empty()) return pattern.empty();
  const auto take = [&](std::size_t& at, std::size_t& position) {
    return take_element(pattern, at, text[position++]);
  };
  return align(pattern, text.size(), take, [](std::size_t& position) { ++position; });
}

bool glob_covers(std::string_view wide, std::string_view narrow) {
  const auto take = [&](std::size_t& at, std::size_t& position) {
    if (narrow[position] == '*') return false;
    if (!is_wildcard(narrow[position])) return take_element(wide, at, take_literal(narrow, position));
    const std::size_t wide_start = at;
    const std::size_t narrow_start = position;
    take_element(wide, at, 0);
    take_element(narrow, position, 0);
    const std::string_view element = wide.substr(wide_start, at - wide_start);
    if (element == "?" || element == narrow.substr(narrow_start, position - narrow_start)) return true;
    for (int byte = CHAR_MIN; byte <= CHAR_MAX; ++byte) {
      at = wide_start;
      position = narrow_start;
      const bool in_wide = take_element(wide, at, static_cast<char>(byte));
      if (take_element(narrow, position, static_cast<char>(byte)) && !in_wide) return false;
    }
    return true;
  };
  return align(wide, narrow.size(), take, [&](std::size_t& position) { take_element(narrow, position, 0); });
}

std::string as_lua_pattern(std::string_view pattern) {
  const auto spelled = [](char c) {
    if (c == '\0') return std::string{"%z"};
    return std::ispunct(static_cast<unsigned char>(c)) != 0 ? std::string{'%', c} : std::string{c};
  };
  std::string lua = "^";
  for (std::size_t at = 0; at < pattern.size();) {
    if (pattern[at] == '*' || pattern[at] == '?') {
      lua += pattern[at++] == '*' ? ".*" : ".";
    } else if (pattern[at] == '[') {
      std::string members;
      const std::size_t start = at;
      for (int byte = CHAR_MIN; byte <= CHAR_MAX; ++byte) {
        at = start;
        if (take_element(pattern, at, static_cast<char>(byte))) members += spelled(static_cast<char>(byte));
      }
      lua += members.empty() ? "[^%s%S]" : "[" + members + "]";
    } else {
      lua += spelled(take_literal(pattern, at));
    }
  }
  return lua + "$";
}

GlobParts split_glob(std::string_view pattern) {
  GlobParts parts;
  std::size_t at = 0;
  while (at < pattern.size() && !is_wildcard(pattern[at])) parts.prefix += take_literal(pattern, at);
  parts.rest = pattern.substr(at);
  return parts;
}

bool globs_may_overlap(std::string_view one, std::string_view other) {
  const GlobParts a = split_glob(one);
  const GlobParts b = split_glob(other);
  if (a.rest.empty()) return glob_match(other, a.prefix);
  if (b.rest.empty()) return glob_match(one, b.prefix);
  if (!a.prefix.starts_with(b.prefix) && !b.prefix.starts_with(a.prefix)) return false;
  const auto ending = [](std::string_view rest) {
    // A class may be left open, and then reaches to the end.
    if (rest.find('[') != std::string_view::npos) return std::string_view{};
    return rest.substr(rest.find_last_of("*?\\") + 1);
  };
  return ending(a.rest).ends_with(ending(b.rest)) || ending(b.rest).ends_with(ending(a.rest));
}

}  // namespace keyfan::config
