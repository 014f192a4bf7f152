#include "forms/segmented/recut.hpp"

#include <algorithm>

#include "engine/pace.hpp"
#include "forms/segmented/list.hpp"
#include "forms/splitting/evictable.hpp"

namespace keyfan::segmented {
namespace {

const cluster::Script next_script{
    "no-writes",
#include "forms/segmented/next.lua.inc"
};

/// One step writes about this many segments at most, unless a single old one yields more.
constexpr std::size_t most_written = 256;
constexpr int most_retries = 3;
constexpr int most_setbacks = 32;

/// Every piece but the last is full.
std::vector<Elements> cut(const std::vector<resp::Frame>& contents, std::size_t size) {
  std::vector<Elements> pieces;
  std::size_t bytes = 0;
  for (const resp::Frame& content : contents) {
    for (std::string& element : elements_in(resp::Value::parse(content))) {
      if (pieces.empty() || pieces.back().size() == size || bytes >= segment_bytes) {
        pieces.emplace_back();
        bytes = 0;
      }
      bytes += element.size();
      pieces.back().push_back(std::move(element));
    }
  }
  return pieces;
}

/// Replaces a run of segments, and gives the ids of the new ones.
io::Task<std::vector<parts::Id>> rewrite(const List& list, std::span<const Segment> run, std::size_t size) {
  const auto contents = co_await list.read(run);
  const std::vector<Elements> pieces = cut(contents, size);
  Written written = co_await list.write(pieces);
  // Nothing can come between two segments that both stay as they are, so the first may stand for the run.
  std::vector<Segment> old(run.begin(), run.end());
  std::vector<std::size_t> shares(run.size());
  shares[0] = written.ids.size();
  co_await list.supersede(std::move(old), std::move(shares), written);
  co_return std::move(written.ids);
}

/// The first segments that are too long, or short and next to others that they can be joined with.
std::span<const Segment> first_run(std::span<const Segment> rest, std::size_t size) {
  for (; !rest.empty(); rest = rest.subspan(1)) {
    std::size_t count = 0;
    std::size_t elements = 0;
    while (count < std::min(rest.size(), batch_size) && elements < most_written * size &&
           std::cmp_not_equal(rest[count].count, size)) {
      elements += rest[count++].count;
    }
    if (count > 1 || elements > size) return rest.first(count);
  }
  return {};
}

/// Goes on from the segment `from`, and gives the one to go on from next; '' at the end of the list.
/// Unless it `insists`, it passes over a run that a command changes first, as pops do at the head of a queue.
io::Task<std::string> step(Engine& engine, parts::Seen seen, std::string from, std::size_t size,
                           bool insists) {
  const List list{engine, seen};
  const resp::Value page = co_await list.run(next_script, from);
  const std::vector<Segment> segments = segments_in(page);
  const std::span<const Segment> run = first_run(segments, size);
  if (run.empty()) co_return segments.size() > 1 ? text_of(segments.back().id) : std::string{};

  auto ids = co_await io::attempt(rewrite(list, run, size));
  if (!ids) {
    if (insists || !ids.failure.is_outdated()) co_await io::fail(ids.failure);
    const std::size_t after = &run.back() - segments.data() + 1;
    co_return text_of(segments[std::min(after, segments.size() - 1)].id);
  }
  std::string last = text_of((*ids).back());
  if (seen->expires) co_await splitting::offer_segments(engine, seen->key, std::move(*ids));
  co_return std::move(last);
}

}  // namespace

io::Task<> recut(Engine& engine, parts::Seen seen, std::size_t size) {
  std::string from;
  for (int setbacks = 0;;) {
    auto next = co_await io::attempt(step(engine, seen, from, size, setbacks < most_retries));
    if (next) {
      from = std::move(*next);
      if (from.empty()) co_return {};
      setbacks = 0;
      co_await keep_pace(engine);
      continue;
    }
    if (!next.failure.is_outdated()) co_await io::fail(next.failure);
    const parts::Seen now = co_await engine.store().open(seen->key);
    if (!now->descriptor || now->descriptor->layout.id != seen->descriptor->layout.id ||
        ++setbacks == most_setbacks) {
      co_await io::fail(next.failure);
    }
  }
}

}  // namespace keyfan::segmented
