#include "forms/bucketed/scan.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <optional>
#include <set>

namespace keyfan::bucketed {
namespace {

/// COUNT is a hint, and a larger one would only hold up a node.
constexpr std::uint64_t most_per_step = 10'000;
/// How many buckets one step may look at in search of elements.
constexpr std::uint32_t most_skipped = 1024;

/// From the top: 8 bits for the layout, never 0, which marks a plain key's cursor; 16 for the bucket; and 29
/// for Redis's own cursor in it.
struct Cursor {
  static constexpr unsigned inner_bits = 29;
  static constexpr unsigned bucket_bits = 16;
  static constexpr std::uint64_t inner_end = std::uint64_t{1} << inner_bits;

  static std::uint64_t mark_of(const Reader& reader) { return reader.descriptor().generation % 255 + 1; }
  static Cursor read(std::uint64_t number, const Reader& reader) {
    const auto bucket = static_cast<std::uint32_t>((number >> inner_bits) % most_buckets);
    if (number >> (inner_bits + bucket_bits) != mark_of(reader) || bucket >= reader.buckets) return {};
    return {bucket, number % inner_end};
  }
  [[nodiscard]] std::uint64_t number(const Reader& reader) const {
    return bucket == reader.buckets ? 0 : (mark_of(reader) << bucket_bits | bucket) << inner_bits | inner;
  }

  std::uint32_t bucket = 0;
  std::uint64_t inner = 0;
};

struct Options {
  std::uint64_t cursor = 0;
  std::uint64_t count = 10;
  std::optional<std::string_view> pattern;
  /// NOVALUES and NOSCORES, which a bucket's node obeys or faults.
  std::set<std::string> flags;
};

/// Gives Redis's error, or nothing.
std::string_view read_options(resp::Words words, Options& options) {
  // Redis takes whatever strtoul does, signs and the empty word included.
  const std::string cursor{words[2]};
  char* end = nullptr;
  errno = 0;
  options.cursor = std::strtoull(cursor.c_str(), &end, 10);
  if (errno == ERANGE || *end != '\0' || std::isspace(static_cast<unsigned char>(cursor[0])) != 0) {
    return "ERR invalid cursor";
  }
  for (std::size_t at = 3; at < words.size(); ++at) {
    const std::string_view option = words[at];
    if (resp::is(option, "novalues") || resp::is(option, "noscores")) {
      options.flags.insert(resp::upper_case(option));
      continue;
    }
    if (++at == words.size()) return resp::syntax_error;
    if (resp::is(option, "match")) {
      options.pattern = words[at];
      continue;
    }
    if (!resp::is(option, "count")) return resp::syntax_error;
    const auto count = resp::to_integer(words[at]);
    if (!count) return resp::not_an_integer;
    if (*count < 1) return resp::syntax_error;
    options.count = std::min<std::uint64_t>(*count, most_per_step);
  }
  return {};
}

Query query_for(const Reader& reader, Cursor from, std::uint64_t count, const Options& options) {
  Query query{from.bucket, reader.type.scan, {std::to_string(from.inner), "COUNT", std::to_string(count)}};
  if (options.pattern) {
    query.arguments.emplace_back("MATCH");
    query.arguments.emplace_back(*options.pattern);
  }
  query.arguments.insert(query.arguments.end(), options.flags.begin(), options.flags.end());
  return query;
}

/// The scans of one step, and the first bucket that they leave out.
struct Step {
  std::vector<Query> queries;
  std::uint32_t end = 0;
};

/// Takes the buckets from `first` on that are not empty, until they hold about COUNT elements.
io::Task<Step> plan_step(Reader& reader, std::uint32_t first, const Options& options) {
  Step step{{}, first};
  std::uint64_t wanted = options.count;
  for (std::uint32_t span = 4; span <= most_skipped && step.end < reader.buckets; span *= 4) {
    const auto sizes = co_await reader.sizes(step.end, std::min(span, reader.buckets - step.end));
    for (const std::uint64_t size : sizes) {
      const Cursor start{step.end++, 0};
      if (size == 0) continue;
      // A bucket that fits gets a COUNT with room to reach its end.
      const std::uint64_t count = size <= wanted ? 2 * size * reader.type.width : wanted;
      step.queries.push_back(query_for(reader, start, count, options));
      if (size >= wanted) co_return std::move(step);
      wanted -= size;
    }
  }
  co_return std::move(step);
}

}  // namespace

Reply scan(Reader reader, Call call) {
  Options options;
  if (const std::string_view error = read_options(call.words, options); !error.empty()) {
    co_return resp::error(error);
  }
  const Cursor from = Cursor::read(options.cursor, reader);
  Step step{{}, from.bucket + 1};
  if (from.inner == 0) {
    step = co_await plan_step(reader, from.bucket, options);
  } else {
    step.queries.push_back(query_for(reader, from, options.count, options));
  }
  const auto replies = co_await reader.ask(step.queries, cluster::Line::bulk);

  Frames found;
  Cursor next{step.end, 0};
  for (std::size_t i = 0; i < replies.size(); ++i) {
    const Page page{replies[i]};
    found.add_elements_of(page.array);
    if (page.cursor == 0) continue;
    next = {step.queries[i].bucket, page.cursor};
    break;
  }
  if (next.inner >= Cursor::inner_end) {
    co_return resp::error("ERR keyfan cannot scan a bucket of over 2^29 elements: give the key more buckets");
  }
  co_return resp::Writer{}
      .array(2)
      .bulk(std::to_string(next.number(reader)))
      .array(found.count)
      .raw(found.text)
      .take();
}

}  // namespace keyfan::bucketed
