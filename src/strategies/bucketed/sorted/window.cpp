#include "strategies/bucketed/sorted/window.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "resp/framer.hpp"
#include "strategies/bucketed/sorted/scores.hpp"

namespace keyfan::strategies::bucketed::sorted {
namespace {

const cluster::Script count_script{"no-writes",
#include "parts/gate.lua.inc"

#include "strategies/bucketed/sorted/bucket.lua.inc"

#include "strategies/bucketed/sorted/window.lua.inc"
                                   "return high - low"};

const cluster::Script page_script{
    "no-writes",
#include "parts/gate.lua.inc"

#include "strategies/bucketed/sorted/bucket.lua.inc"

#include "strategies/bucketed/sorted/window.lua.inc"

#include "strategies/bucketed/sorted/page.lua.inc"
};

const cluster::Script rank_script{
    "no-writes",
#include "parts/gate.lua.inc"

#include "strategies/bucketed/sorted/bucket.lua.inc"

#include "strategies/bucketed/sorted/rank.lua.inc"
};

/// Reading and dropping this many members, and two for each bucket, is cheaper than a step of bisection.
constexpr std::uint64_t cheap_skip = 128;
/// Only writes that keep shifting the ranks could use these up.
constexpr unsigned most_steps = 64;

// Redis reads bounds up to their first NUL, and scores among them more leniently than elsewhere.
bool is_score_bound(std::string_view text) {
  const std::string number{text.substr(text.starts_with('(') ? 1 : 0)};
  char* end = nullptr;
  return !std::isnan(std::strtod(number.c_str(), &end)) && *end == '\0';
}

bool is_lex_bound(std::string_view text) {
  const std::string_view seen = text.substr(0, text.find('\0'));
  return seen == "-" || seen == "+" || seen.starts_with('(') || seen.starts_with('[');
}

std::uint64_t sum(const std::vector<std::uint64_t>& counts) {
  return std::reduce(counts.begin(), counts.end());
}

}  // namespace

std::string_view Window::fault() const {
  if (by_lex)
    return is_lex_bound(min) && is_lex_bound(max) ? "" : "ERR min or max not valid string range item";
  return is_score_bound(min) && is_score_bound(max) ? "" : "ERR min or max is not a float";
}

io::Task<> Window::check_dialect(cluster::Sender& sender, std::string_view key) const {
  if (by_lex || (is_portable(min) && is_portable(max))) co_return {};
  std::vector<std::string_view> question{"ZCOUNT", absent_key, min, max};
  co_return co_await ask_server(sender, key, std::move(question));
}

Window Window::past(std::string_view member, std::string_view score, bool reverse) const {
  Window rest = *this;
  (reverse ? rest.upper : rest.lower) = Cut{!reverse, std::string{score}, std::string{member}};
  return rest;
}

std::vector<std::string> Window::arguments() const {
  std::vector<std::string> words{by_lex ? "BYLEX" : "BYSCORE", std::string{min}, std::string{max}};
  for (const std::optional<Cut>& cut : {lower, upper}) {
    if (cut) {
      words.insert(words.end(), {cut->after ? "after" : "before", cut->score, cut->member});
    } else {
      words.resize(words.size() + 3);
    }
  }
  return words;
}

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

io::Task<std::vector<std::uint64_t>> sizes_in(Reader& reader, const Window& window) {
  Query query{0, window.by_lex ? "ZLEXCOUNT" : "ZCOUNT", {std::string{window.min}, std::string{window.max}}};
  if (window.lower || window.upper) query = {.arguments = window.arguments(), .script = &count_script};
  std::vector<Query> queries(reader.buckets, query);
  for (std::uint32_t bucket = 0; bucket < reader.buckets; ++bucket) queries[bucket].bucket = bucket;
  const auto replies = co_await reader.ask(std::move(queries));
  std::vector<std::uint64_t> sizes;
  sizes.reserve(replies.size());
  for (const resp::Frame& reply : replies) {
    sizes.push_back(resp::to_number<std::uint64_t>(resp::payload(reply)).value_or(0));
  }
  co_return std::move(sizes);
}

io::Task<std::uint64_t> count_in(Reader& reader, const Window& window) {
  const auto sizes = co_await sizes_in(reader, window);
  co_return sum(sizes);
}

io::Task<std::optional<Standing>> standing_of(Reader& reader, std::string member, bool reverse) {
  const std::uint32_t own = parts::bucket_of(member, reader.buckets);
  std::vector<Query> query;
  query.push_back({own, {}, {reverse ? "ZREVRANK" : "ZRANK", member}, &rank_script});
  const auto replies = co_await reader.ask(std::move(query));
  const resp::Value found = resp::Value::parse(replies[0]);
  if (found.items.empty()) co_return std::nullopt;

  const Window ahead = Window{}.past(member, found[0].text, !reverse);
  std::vector<std::uint64_t> counts = co_await sizes_in(reader, ahead);
  counts[own] = static_cast<std::uint64_t>(found[1].integer);
  co_return Standing{sum(counts), found[0].text};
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

}  // namespace keyfan::strategies::bucketed::sorted
