#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace keyfan::resp {

/// A command: its name, then its arguments.
using Words = std::span<const std::string_view>;

constexpr char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c; }

/// Whether a client's word is `keyword`, which is in lower case.
constexpr bool is(std::string_view word, std::string_view keyword) {
  return std::equal(word.begin(), word.end(), keyword.begin(), keyword.end(),
                    [](char a, char b) { return lower(a) == b; });
}

/// The whole of `text` as a number.
template <class Number>
std::optional<Number> to_number(std::string_view text, int base = 10) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// An integer as Redis reads one: no plus sign, space, leading zero or negative zero.
inline std::optional<std::int64_t> to_integer(std::string_view text) {
  if ((text.size() > 1 && text[0] == '0') || text.starts_with("-0")) return std::nullopt;
  return to_number<std::int64_t>(text);
}

inline std::string upper_case(std::string_view text) {
  std::string result{text};
  for (char& c : result) c = c >= 'a' && c <= 'z' ? static_cast<char>(c & ~0x20) : c;
  return result;
}

/// Removes and returns the text before the first `separator`, or all of it.
inline std::string_view next_word(std::string_view& text, char separator = ' ') {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

}  // namespace keyfan::resp
