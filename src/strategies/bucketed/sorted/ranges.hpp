#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <string_view>
#include <vector>

#include "strategies/bucketed/sorted/window.hpp"

namespace keyfan::strategies::bucketed::sorted {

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

/// What ZRANGE, one of its older forms or ZRANGESTORE asks for.
struct Range {
  /// Reads the words that follow the source key of the command `name`. Gives Redis's error, or nothing.
  std::string_view parse(std::string_view name, resp::Words words);

  bool by_rank = true;
  bool reverse = false;
  bool with_scores = false;
  std::int64_t start = 0;  ///< These two are for ranks; the rest is for scores and lex.
  std::int64_t stop = -1;
  Window window;
  std::int64_t offset = 0;
  std::int64_t limit = -1;
};

/// The range as a slice of its window. Ranks that both count from the end are reached from there, against
/// the range's direction.
io::Task<Slice> slice_of(Reader& reader, const Range& range);

io::Task<Members> read(Reader& reader, const Range& range);

}  // namespace keyfan::strategies::bucketed::sorted
