#include "forms/bucketed/sorted/ranges.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <unordered_set>

#include "engine/scores.hpp"
#include "resp/framer.hpp"

namespace keyfan::bucketed::sorted {
namespace {

/// The most members to a page. It costs a node about 3 ms.
constexpr std::uint64_t widest_page = 4096;
/// The same through a gate, and for a bucket's further pages.
constexpr std::uint64_t narrow_page = 1024;
/// Pages of more members than this keep off the line of small commands.
constexpr std::uint64_t small_page = 128;

/// One bucket's part in a merge.
struct Lane {
  void load(std::string_view reply, std::uint64_t asked) {
    const resp::Collection found = resp::open_collection(reply);
    page = rest = found.body;
    has_more = found.count == 2 * asked;
  }
  /// False at the end of the page, where the last member stays.
  bool step() {
    if (rest.empty()) return false;
    member = next_text(rest);
    text = next_text(rest);
    score = to_score(text).value_or(0);
    return true;
  }
  static std::string_view next_text(std::string_view& frames) {
    const std::string_view frame = frames.substr(0, resp::Framer{}.scan(frames).size);
    frames.remove_prefix(frame.size());
    return resp::payload(frame);
  }

  std::string_view member;
  std::string_view text;
  double score = 0;
  std::string_view page;
  std::string_view rest;
  bool has_more = false;
  /// A member whose score changes between two pages can be on both.
  std::unordered_set<std::string_view> on_earlier_pages;
};

/// Enough that hardly any bucket holds more of the next `wanted` members.
std::uint64_t page_size(const Reader& reader, std::uint64_t wanted) {
  const double share = static_cast<double>(wanted) / reader.buckets;
  const auto most = static_cast<double>(reader.is_gated() ? narrow_page : widest_page);
  return std::min(wanted, static_cast<std::uint64_t>(std::min(share + 3 * std::sqrt(share) + 3, most)));
}

io::Task<std::vector<resp::Frame>> fetch(Reader& reader, std::vector<Query> queries, std::uint64_t size) {
  return reader.ask(std::move(queries), size > small_page ? cluster::Line::bulk : cluster::Line::resp2,
                    reader.window_for(size));
}

}  // namespace

io::Task<Members> merge(Reader& reader, Window window, Slice slice) {
  const bool reverse = slice.reverse;
  const std::uint64_t limit = slice.limit;
  Members result;
  if (limit == 0) co_return std::move(result);
  std::uint64_t skip = co_await advance(reader, window, reverse, slice.offset);

  std::uint64_t size = page_size(reader, skip + limit);
  // Few large pages are asked for at a time, so a range that could be wide is first counted: most are narrow.
  std::vector<std::uint64_t> expected(reader.buckets, size);
  if (size > small_page) {
    expected = co_await sizes_in(reader, window);
    result.words.reserve(2 * std::min(limit, std::reduce(expected.begin(), expected.end())));
  }
  std::vector<std::uint32_t> asked;
  std::vector<Query> queries;
  for (std::uint32_t bucket = 0; bucket < reader.buckets; ++bucket) {
    if (expected[bucket] == 0) continue;
    asked.push_back(bucket);
    queries.push_back(page_of(bucket, window, reverse, 0, size));
  }
  if (asked.empty()) co_return std::move(result);
  const std::uint64_t largest = std::min(size, std::ranges::max(expected));
  auto replies = co_await fetch(reader, std::move(queries), largest);

  std::vector<Lane> lanes(reader.buckets);
  std::vector<std::uint32_t> heap;
  for (std::size_t i = 0; i < asked.size(); ++i) {
    lanes[asked[i]].load(result.pages.emplace_back(std::move(replies[i])), size);
    if (lanes[asked[i]].step()) heap.push_back(asked[i]);
  }
  const auto comes_later = [&lanes, reverse](std::uint32_t a, std::uint32_t b) {
    const Lane& lesser = lanes[reverse ? a : b];
    const Lane& greater = lanes[reverse ? b : a];
    return std::tie(lesser.score, lesser.member) < std::tie(greater.score, greater.member);
  };
  std::ranges::make_heap(heap, comes_later);

  for (std::size_t steps = 1; !heap.empty(); ++steps) {
    if (steps % members_per_turn == 0) co_await give_way(reader.clock());
    std::ranges::pop_heap(heap, comes_later);
    Lane& lane = lanes[heap.back()];
    if (!lane.on_earlier_pages.contains(lane.member)) {
      if (skip > 0) {
        --skip;
      } else {
        result.words.push_back(lane.member);
        result.words.push_back(lane.text);
        if (result.size() == limit) break;
      }
    }
    if (lane.rest.empty() && lane.has_more) {
      for (std::string_view frames = lane.page; !frames.empty(); Lane::next_text(frames)) {
        lane.on_earlier_pages.insert(Lane::next_text(frames));
      }
      size = std::min(narrow_page, page_size(reader, skip + limit - result.size()));
      std::vector<Query> query;
      query.push_back(page_of(heap.back(), window.past(lane.member, lane.text, reverse), reverse, 0, size));
      replies = co_await fetch(reader, std::move(query), size);
      lane.load(result.pages.emplace_back(std::move(replies[0])), size);
    }
    if (lane.step()) {
      std::ranges::push_heap(heap, comes_later);
    } else {
      heap.pop_back();
    }
  }
  for (Lane& lane : lanes) {
    if (lane.on_earlier_pages.size() < members_per_turn) continue;
    lane.on_earlier_pages.clear();
    co_await give_way(reader.clock());
  }
  co_return std::move(result);
}

io::Task<Slice> slice_of(Reader& reader, const Range& range) {
  if (!range.by_rank) {
    if (range.offset < 0) co_return Slice{};
    co_return Slice{range.reverse, static_cast<std::uint64_t>(range.offset),
                    range.limit < 0 ? unlimited : static_cast<std::uint64_t>(range.limit)};
  }
  std::int64_t start = range.start;
  std::int64_t stop = range.stop;
  const bool from_end = start < 0 && stop < 0;
  if (from_end) {
    start = -1 - range.stop;
    stop = -1 - range.start;
  } else if (stop == -1) {
    stop = unlimited - 1;
  } else if (start < 0 || stop < 0) {
    const auto length = static_cast<std::int64_t>(co_await reader.length());
    if (start < 0) start = std::max<std::int64_t>(0, start + length);
    if (stop < 0) stop += length;
  }
  if (start > stop) co_return Slice{};
  co_return Slice{range.reverse != from_end, static_cast<std::uint64_t>(start),
                  static_cast<std::uint64_t>(stop - start + 1)};
}

io::Task<Members> read(Reader& reader, const Range& range) {
  const Slice slice = co_await slice_of(reader, range);
  Members members = co_await merge(reader, range.window, slice);
  if (slice.reverse != range.reverse) {
    std::vector<std::string_view>& words = members.words;
    std::ranges::reverse(words);
    for (std::size_t at = 0; at < words.size(); at += 2) std::swap(words[at], words[at + 1]);
  }
  co_return std::move(members);
}

}  // namespace keyfan::bucketed::sorted
