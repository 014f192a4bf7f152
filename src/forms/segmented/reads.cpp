#include <algorithm>

#include "engine/dialect.hpp"
#include "engine/long_reply.hpp"
#include "forms/segmented/commands.hpp"
#include "forms/segmented/list.hpp"

namespace keyfan::segmented {
namespace {

const cluster::Script range_script{
    "no-writes",
#include "forms/segmented/range.lua.inc"
};
const cluster::Script find_script{
    "no-writes",
#include "forms/segmented/find.lua.inc"
};

/// The options of LPOS.
struct Search {
  std::string_view side = left;
  std::int64_t passed = 0;  ///< Matches before the first that is reported.
  bool counted = false;
  std::int64_t count = 1;
  std::int64_t reach = unlimited;
};

std::optional<Search> read_search(resp::Words options) {
  Search search;
  std::int64_t rank = 1;
  for (; options.size() >= 2; options = options.subspan(2)) {
    const auto number = resp::to_integer(options[1]);
    if (!number) return std::nullopt;
    const std::int64_t limit = *number == 0 ? unlimited : std::min(*number, unlimited);
    if (resp::is(options[0], "rank") && *number != 0) {
      rank = *number;
    } else if (resp::is(options[0], "count") && *number >= 0) {
      search.counted = true;
      search.count = limit;
    } else if (resp::is(options[0], "maxlen") && *number >= 0) {
      search.reach = limit;
    } else {
      return std::nullopt;
    }
  }
  if (!options.empty()) return std::nullopt;
  if (rank < 0) search.side = right;
  // Redis 7.0 cannot negate the lowest rank, and then neither passes a match nor stops at a count.
  if (rank == INT64_MIN) {
    if (search.counted) search.count = unlimited;
  } else {
    search.passed = std::min(std::abs(rank), unlimited) - 1;
  }
  return search;
}

}  // namespace

Reply range(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  const List list{engine, seen};
  const bool is_one = call.words.size() == 3;
  if (!resp::to_integer(call.words[2]) || !resp::to_integer(call.words.back())) {
    // LINDEX looks for the key first.
    if (is_one) co_await list.run(range_script, 1, 0);
    co_return resp::error(resp::not_an_integer);
  }
  const resp::Value view = co_await list.run(range_script, call.words[2], call.words.back());
  const std::int64_t from = view[3].integer;
  const std::int64_t to = view[4].integer;
  if (is_one && from == to) co_return resp::null(call.protocol);

  std::vector<Segment> segments = co_await list.complete(view[1]);
  for (Segment& segment : segments) {
    const std::int64_t before = std::max<std::int64_t>(from - segment.place, 0);
    segment.skip += before;
    segment.count = std::min(segment.count, to - segment.place) - before;
  }
  auto contents = co_await list.read(segments);
  LongReply reply;
  for (const resp::Value& element : view[0].items) reply.add(resp::bulk(element.text));
  for (resp::Frame& content : contents) reply.add_elements_of(std::move(content));
  for (const resp::Value& element : view[2].items) reply.add(resp::bulk(element.text));
  resp::Writer header;
  if (!is_one) header.array(to - from);
  co_return co_await reply.join(engine.sender().clock(), header.take());
}

Reply position(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  const std::optional<Search> options = read_search(call.words.subspan(3));
  if (!options) co_return co_await fault_in(engine, call);
  if (std::ranges::count(call.words.subspan(3), "-9223372036854775808") > 0) {
    std::vector<std::string_view> question{call.words.begin(), call.words.end()};
    question[1] = absent_key;
    co_await ask_server(engine.sender(), call.key(), std::move(question));
  }
  const Search search = *options;
  const List list{engine, seen};
  const std::int64_t wanted = search.passed + search.count;
  const resp::Value view = co_await list.run(find_script, search.side, call.words[2], wanted, search.reach);

  std::vector<std::int64_t> found;
  std::int64_t matches = 0;
  const auto note = [&](std::int64_t index) {
    const std::int64_t distance = search.side == left ? index : view[4].integer - 1 - index;
    if (distance >= search.reach || matches >= wanted) return;
    if (++matches > search.passed) found.push_back(index);
  };
  for (const resp::Value& index : view[0].items) note(index.integer);
  std::vector<Segment> segments = co_await list.complete(view[1]);
  if (search.side == right) std::ranges::reverse(segments);
  for (std::size_t at = 0; at < segments.size() && matches < wanted; at += batch_size) {
    const auto batch = std::span{segments}.subspan(at, std::min(batch_size, segments.size() - at));
    auto indexes = co_await list.search(batch, call.words[2]);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (search.side == right) std::ranges::reverse(indexes[i]);
      for (const std::int64_t index : indexes[i]) note(view[3].integer + batch[i].place + index);
    }
  }
  for (const resp::Value& index : view[2].items) note(index.integer);

  if (!search.counted) co_return found.empty() ? resp::null(call.protocol) : resp::integer(found[0]);
  resp::Writer writer;
  writer.array(found.size());
  for (const std::int64_t index : found) writer.integer(index);
  co_return writer.take();
}

}  // namespace keyfan::segmented
