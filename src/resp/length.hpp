#pragma once

#include <cstddef>

namespace keyfan::resp {

/// The number in a header such as `$12`, if it is written as nearly all are: one to four digits, with no
/// leading zero, and CRLF. Then `at` moves past the header. Otherwise it gives 0, and the caller looks
/// closer.
inline std::size_t take_usual_length(const char*& at, const char* end) {
  constexpr std::ptrdiff_t longest = 7;
  if (end - at < longest) return 0;
  const auto digit = [](char c) { return static_cast<unsigned char>(c) - std::size_t{'0'}; };
  std::size_t length = digit(at[1]);
  if (length - 1 > 8) return 0;
  const char* next = at + 2;
  for (; next < at + longest - 2 && digit(*next) <= 9; ++next) length = length * 10 + digit(*next);
  if (next[0] != '\r' || next[1] != '\n') return 0;
  at = next + 2;
  return length;
}

}  // namespace keyfan::resp
