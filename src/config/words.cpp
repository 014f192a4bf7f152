#include "config/words.hpp"

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

namespace keyfan::config {
namespace {

constexpr std::size_t longest_quote = 100;

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string quote(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char c : text.substr(0, longest_quote)) {
    if (std::iscntrl(static_cast<unsigned char>(c)) != 0) {
      quoted += {'\\', 'x', hex[c / 16], hex[c % 16]};
    } else {
      if (c == '"' || c == '\\') quoted += '\\';
      quoted += c;
    }
  }
  return quoted + (text.size() > longest_quote ? "\"..." : "\"");
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string suggest(std::string_view word, std::span<const std::string_view> valid) {
  const std::string typed = lower_case(word);
  // A word that was only cut short, such as "hash", counts as one slip.
  const auto distance = [&](std::string_view candidate) {
    const bool inside = typed.size() >= 4 && candidate.find(typed) != std::string_view::npos;
    return inside ? 1 : edit_distance(typed, candidate);
  };
  const auto nearest = std::ranges::min_element(valid, {}, distance);
  if (nearest != valid.end() && distance(*nearest) <= nearest->size() / 2) {
    return "did you mean " + quote(*nearest) + "?";
  }
  std::string list;
  for (const std::string_view candidate : valid) list.append(list.empty() ? "" : ", ").append(candidate);
  return "expected one of: " + list;
}

}  // namespace keyfan::config
