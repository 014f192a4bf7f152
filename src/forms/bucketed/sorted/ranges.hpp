#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <string_view>
#include <vector>

#include "forms/bucketed/sorted/window.hpp"

namespace keyfan::bucketed::sorted {

constexpr std::uint64_t unlimited = std::numeric_limits<std::int64_t>::max();
/// How many members are merged or written before the thread's other clients get a turn.
constexpr std::size_t members_per_turn = 2048;

/// Members in order. Moving it keeps the views valid.
struct Members {
  [[nodiscard]] std::size_t size() const { return words.size() / 2; }

  std::vector<std::string_view> words;  ///< Each member, then its score.
  std::deque<resp::Frame> pages;        ///< What the words view.
};

/// Up to `limit` members of a window after its first `offset`, in one direction.
struct Slice {
  bool reverse = false;
  std::uint64_t offset = 0;
  std::uint64_t limit = 0;
};

/// The members of the slice, each at most once: a merge of the buckets, which are read in bounded pages.
io::Task<Members> merge(Reader& reader, Window window, Slice slice);

/// The range as a slice of its window. Ranks that both count from the end are reached from there, against
/// the range's direction.
io::Task<Slice> slice_of(Reader& reader, const Range& range);

io::Task<Members> read(Reader& reader, const Range& range);

}  // namespace keyfan::bucketed::sorted
