#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "resp/words.hpp"

/// Views of the two ends of sorted sets, for rules with `top`.
namespace keyfan::cache::top {

enum class End : std::uint8_t { low, high };

/// Views order members by distance from their end: the score at the low end, and its negative at the high.
constexpr double distance(End end, double score) { return end == End::low ? score : -score; }

/// A range read that may lie within the first members of one end.
struct Query {
  struct Bound {
    double distance = 0;
    bool open = false;
  };

  /// Nothing for any other command, for one that Redis would refuse, and for one that reaches past `size`.
  static std::optional<Query> parse(std::string_view name, resp::Words words, std::size_t size);

  End end = End::low;
  Bound nearest{-std::numeric_limits<double>::infinity()};
  Bound farthest{std::numeric_limits<double>::infinity()};
  std::size_t offset = 0;
  std::size_t count = 0;
  bool towards_end = false;  ///< The reply lists the farthest member first.
  bool with_scores = false;
};

}  // namespace keyfan::cache::top
