#include "forms/bucketed/sorted/window.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "engine/scores.hpp"
#include "resp/framer.hpp"

namespace keyfan::bucketed::sorted {
namespace {

const cluster::Script count_script{
    "no-writes",
#include "forms/bucketed/sorted/count.lua.inc"
};

const cluster::Script page_script{
    "no-writes",
#include "forms/bucketed/sorted/page.lua.inc"
};

/// Reading and dropping this many members, and two for each bucket, is cheaper than a step of bisection.
constexpr std::uint64_t cheap_skip = 128;
/// Only writes that keep shifting the ranks could use these up.
constexpr unsigned most_steps = 64;

std::uint64_t sum(const std::vector<std::uint64_t>& counts) {
  return std::reduce(counts.begin(), counts.end());
}

}  // namespace

Query page_of(std::uint32_t bucket, const Window& window, bool reverse, std::uint64_t skip,
              std::uint64_t count) {
  // Redis gives no scores with a range by lex, and walks over an offset member by member.
  if (!window.by_lex && !window.lower && !window.upper && skip == 0) {
    return {bucket,
            reverse ? "ZREVRANGEBYSCORE" : "ZRANGEBYSCORE",
            {std::string{reverse ? window.max : window.min}, std::string{reverse ? window.min : window.max},
             "WITHSCORES", "LIMIT", "0", std::to_string(count)}};
  }
  Query query{.bucket = bucket, .arguments = window.arguments(), .script = &page_script};
  query.arguments.insert(query.arguments.end(),
                         {reverse ? "down" : "up", std::to_string(skip), std::to_string(count)});
  return query;
}

Query size_of(std::uint32_t bucket, const Window& window) {
  if (window.lower || window.upper) return {bucket, {}, window.arguments(), &count_script};
  return {bucket, window.by_lex ? "ZLEXCOUNT" : "ZCOUNT", {std::string{window.min}, std::string{window.max}}};
}

io::Task<std::vector<std::uint64_t>> sizes_in(Reader& reader, const Window& window) {
  std::vector<Query> queries(reader.buckets, size_of(0, window));
  for (std::uint32_t bucket = 0; bucket < reader.buckets; ++bucket) queries[bucket].bucket = bucket;
  const auto replies = co_await reader.ask(std::move(queries));
  std::vector<std::uint64_t> sizes;
  sizes.reserve(replies.size());
  for (const resp::Frame& reply : replies) sizes.push_back(number_in(reply));
  co_return std::move(sizes);
}

io::Task<std::uint64_t> count_in(Reader& reader, const Window& window) {
  const auto sizes = co_await sizes_in(reader, window);
  co_return sum(sizes);
}

io::Task<std::uint64_t> advance(Reader& reader, Window& window, bool reverse, std::uint64_t offset) {
  const std::uint64_t near = cheap_skip + 2 * std::uint64_t{reader.buckets};
  if (offset <= near) co_return offset;

  // For each bucket: how many members of the whole window are known to be skipped, and how many may be.
  const Window whole = window;
  std::vector<std::uint64_t> low(reader.buckets);
  std::vector<std::uint64_t> high = co_await sizes_in(reader, whole);
  if (offset >= sum(high)) {
    window.upper = Cut{false, "-inf", ""};  // Nothing lies before this.
    co_return 0;
  }
  for (unsigned step = 0; step < most_steps && offset - sum(low) > near; ++step) {
    std::vector<std::uint64_t> open(reader.buckets);
    for (std::size_t i = 0; i < open.size(); ++i) open[i] = high[i] - std::min(high[i], low[i]);
    const auto widest = static_cast<std::uint32_t>(std::ranges::max_element(open) - open.begin());
    if (open[widest] == 0) break;

    // Each bucket is a fair sample of the key, so the pivot is taken at the share where the target should be.
    const std::uint64_t target = offset - sum(low) - near / 2;
    const double share = static_cast<double>(target) / static_cast<double>(sum(open));
    const auto guess = static_cast<std::uint64_t>(share * static_cast<double>(open[widest]));
    const std::uint64_t place = low[widest] + std::min(guess, open[widest] - 1);
    std::vector<Query> query;
    query.push_back(page_of(widest, whole, reverse, place, 1));
    const auto replies = co_await reader.ask(std::move(query));
    const std::vector<std::string_view> pivot = resp::elements(replies[0]);
    if (pivot.empty()) {
      high[widest] = place;
      continue;
    }

    const Window rest = whole.past(resp::payload(pivot[0]), resp::payload(pivot[1]), reverse);
    Window passed = whole;
    (reverse ? passed.lower : passed.upper) = reverse ? rest.upper : rest.lower;
    std::vector<std::uint64_t> counts = co_await sizes_in(reader, passed);
    if (sum(counts) <= offset) {
      low = std::move(counts);
      window = rest;
    } else {
      high = std::move(counts);
      high[widest] = place;
    }
  }
  co_return offset - sum(low);
}

}  // namespace keyfan::bucketed::sorted
