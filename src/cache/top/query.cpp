#include "cache/top/query.hpp"

#include <algorithm>
#include <array>

#include "engine/score_range.hpp"
#include "engine/scores.hpp"

namespace keyfan::cache::top {
namespace {

std::optional<Query::Bound> bound_of(End end, std::string_view text) {
  const bool open = text.starts_with('(');
  const auto score = scores::to_score(text.substr(open ? 1 : 0));
  if (!score || !scores::is_portable(text)) return std::nullopt;
  return Query::Bound{distance(end, *score), open};
}

}  // namespace

std::optional<Query> Query::parse(std::string_view name, resp::Words words, std::size_t size) {
  constexpr std::array<std::string_view, 4> names{"zrange", "zrevrange", "zrangebyscore", "zrevrangebyscore"};
  if (std::ranges::find(names, name) == names.end()) return std::nullopt;
  scores::Range range;
  if (!range.parse(name, words.subspan(2)).empty() || range.window.by_lex) return std::nullopt;

  Query query{.towards_end = range.by_rank && range.start < 0, .with_scores = range.with_scores};
  query.end = range.reverse != query.towards_end ? End::high : End::low;
  std::int64_t offset = range.offset;
  std::int64_t count = range.limit;
  if (range.by_rank) {
    if ((range.start < 0) != (range.stop < 0)) return std::nullopt;
    offset = query.towards_end ? -1 - range.stop : range.start;
    count = range.stop - range.start + 1;
  } else {
    const auto nearest = bound_of(query.end, words[2]);
    const auto farthest = bound_of(query.end, words[3]);
    if (!nearest || !farthest) return std::nullopt;
    query.nearest = *nearest;
    query.farthest = *farthest;
  }
  if (offset < 0 || count <= 0) return std::nullopt;
  query.offset = static_cast<std::size_t>(offset);
  query.count = static_cast<std::size_t>(count);
  if (query.offset + query.count > size) return std::nullopt;
  return query;
}

}  // namespace keyfan::cache::top
