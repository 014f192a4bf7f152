#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "parts/layout.hpp"
#include "parts/timing.hpp"

namespace keyfan::chunked {

/// A part is a marker and then its range of the string. The marker is `KF` and a 48-bit stamp, big-endian.
constexpr std::string_view unstamped_marker{"KF\0\0\0\0\0\0", 8};
constexpr std::string_view marker_start = unstamped_marker.substr(0, 2);
constexpr std::uint64_t marker_size = unstamped_marker.size();
/// `marker_start`, as BITFIELD reads it.
constexpr std::int64_t marker_number = 'K' << 8 | 'F';

/// Redis's default limit.
constexpr std::uint64_t longest_string = std::uint64_t{512} << 20;

/// How many bytes of the string a part holds. Redis's own header needs the 16 bytes left over, or the
/// allocator would round the part up by a quarter. A multiple of 8 keeps aligned fields within one part.
constexpr std::uint64_t span_for(std::uint64_t part_size) { return (part_size - 16 - marker_size) / 8 * 8; }

/// The bytes of a range that lie in one part.
struct Piece {
  std::uint32_t part;
  std::uint64_t begin;  ///< In the string, as is `end`.
  std::uint64_t end;
};

struct BitChange {
  std::uint64_t position;
  bool on;
};

/// A split string's Layout::shape: `raw:<span>` or `<span>:<length>:<stamp>:<blank>:<lock>:<changes>`.
struct Shape {
  static std::optional<Shape> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  [[nodiscard]] std::uint32_t part_of(std::uint64_t byte) const {
    return raw ? 0 : static_cast<std::uint32_t>(byte / span);
  }
  [[nodiscard]] std::uint64_t start_of(std::uint32_t part) const { return part * span; }
  /// Where a byte of the string lies in the Redis string of its part.
  [[nodiscard]] std::uint64_t place_of(std::uint64_t byte) const {
    return raw ? byte : marker_size + byte % span;
  }
  /// The same for a bit.
  [[nodiscard]] std::uint64_t place_of_bit(std::uint64_t bit) const {
    return place_of(bit / 8) * 8 + bit % 8;
  }
  /// A move logs writes by the block.
  [[nodiscard]] std::uint64_t block_size() const { return raw ? span : std::min<std::uint64_t>(span, 256); }
  /// The start of the range from `begin` to `end`, as far as it lies in one part.
  [[nodiscard]] Piece piece_at(std::uint64_t begin, std::uint64_t end) const;

  /// Part 0 is the former plain string, whole and with no marker, on its way to parts of this span.
  bool raw = false;
  std::uint64_t span = 0;
  /// Never shrinks. What a part holds beyond it means nothing.
  std::uint64_t length = 0;
  /// Grows with every lock and every set of changes. A part refuses writers with a lower one than its own.
  std::uint64_t stamp = 0;
  /// Parts of the layout that no writer has committed: they read as zeros, whatever they hold.
  parts::PartSet blank;
  /// Until then, other writers leave the descriptor to the one who is growing the string.
  parts::NodeTime locked_until{};
  /// A committed write across the edge of two parts, which they may not have yet. Anyone may finish it.
  std::vector<BitChange> changes;
};

}  // namespace keyfan::chunked
