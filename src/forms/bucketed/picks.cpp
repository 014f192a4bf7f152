#include "forms/bucketed/picks.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <unordered_set>

#include "resp/framer.hpp"

namespace keyfan::bucketed {
namespace {

/// Buckets are filled by hash, so a random run of them stands for the key once it holds this many elements
/// for each pick: the bias left is far below that of Redis's own picks.
constexpr std::uint64_t pool_per_pick = 1024;
constexpr std::uint64_t picks_per_command = 1000;

/// A run of buckets to pick from.
struct Pool {
  [[nodiscard]] std::uint64_t size() const { return ends.empty() ? 0 : ends.back(); }

  std::uint32_t first = 0;
  std::vector<std::uint64_t> ends;  ///< For each, how many elements it and those before it hold.
};

io::Task<Pool> gather(Reader& reader, std::uint64_t picks) {
  Pool pool{static_cast<std::uint32_t>(reader.random() % reader.buckets), {}};
  for (std::uint32_t done = 0, span = 16; done < reader.buckets && pool.size() / pool_per_pick < picks;
       span *= 2) {
    const auto sizes = co_await reader.sizes(pool.first + done, std::min(span, reader.buckets - done));
    for (const std::uint64_t size : sizes) pool.ends.push_back(pool.size() + size);
    done = static_cast<std::uint32_t>(pool.ends.size());
  }
  co_return std::move(pool);
}

/// Draws positions in the pool, and counts how many fall to each of its buckets.
std::map<std::uint32_t, std::uint64_t> share_out(const Pool& pool, std::uint64_t picks, bool distinct,
                                                 std::mt19937_64& random) {
  std::map<std::uint32_t, std::uint64_t> shares;
  std::unordered_set<std::uint64_t> taken;
  for (std::uint64_t left = picks; left > 0; --left) {
    // Distinct positions come by Floyd's algorithm.
    const std::uint64_t last = pool.size() - (distinct ? left : 1);
    std::uint64_t position = std::uniform_int_distribution<std::uint64_t>{0, last}(random);
    if (distinct && !taken.insert(position).second) position = *taken.insert(last).first;
    ++shares[static_cast<std::uint32_t>(std::ranges::upper_bound(pool.ends, position) - pool.ends.begin())];
  }
  return shares;
}

void add_groups(std::string_view frames, std::size_t width, std::vector<std::string>& groups) {
  while (!frames.empty()) {
    std::size_t size = 0;
    for (std::size_t i = 0; i < width; ++i) size += resp::Framer{}.scan(frames.substr(size)).size;
    groups.emplace_back(frames.substr(0, size));
    frames.remove_prefix(size);
  }
}

/// Reads the whole key, and gives every element, or `repeats` picks among them.
io::Task<std::vector<std::string>> from_everything(Reader& reader, Projection projection,
                                                   std::uint64_t repeats) {
  LongReply reply = co_await reader.everything(projection);
  const resp::Frame frames = co_await reply.join(reader.clock(), "");
  std::vector<std::string> all;
  add_groups(frames, projection.count, all);
  if (repeats == 0 || all.empty()) co_return std::move(all);
  std::vector<std::string> picked(repeats);
  for (std::string& element : picked) element = all[reader.random() % all.size()];
  co_return std::move(picked);
}

}  // namespace

io::Task<std::vector<Share>> allot(Reader& reader, std::uint64_t count) {
  const Pool pool = co_await gather(reader, count);
  std::mt19937_64 random{reader.random()};
  std::vector<Share> shares;
  for (const auto& [offset, share] : share_out(pool, std::min(count, pool.size()), true, random)) {
    shares.push_back({(pool.first + offset) % reader.buckets, share});
  }
  co_return std::move(shares);
}

io::Task<std::vector<std::string>> pick(Reader reader, std::int64_t count, Projection projection) {
  if (count < -most_repeating_picks) {
    co_await io::fail("ERR keyfan picks at most " + std::to_string(most_repeating_picks) +
                      " elements with repeats from a split key: ask for fewer at a time");
  }
  const bool distinct = count > 0;
  const auto picks = static_cast<std::uint64_t>(distinct ? count : -count);
  std::vector<std::string> picked;
  const Pool pool = co_await gather(reader, picks);
  if (pool.size() == 0) co_return std::move(picked);

  std::mt19937_64 random{reader.random()};
  if (distinct && picks >= pool.size()) {
    picked = co_await from_everything(reader, projection, 0);
  } else {
    std::vector<Query> queries;
    for (auto [offset, share] : share_out(pool, picks, distinct, random)) {
      while (share > 0) {
        const std::uint64_t now = distinct ? share : std::min(share, picks_per_command);
        Query query{(pool.first + offset) % reader.buckets, reader.type.pick, {}};
        query.arguments.push_back((distinct ? "" : "-") + std::to_string(now));
        if (projection.count > 1) query.arguments.emplace_back(reader.type.with_values);
        queries.push_back(std::move(query));
        share -= now;
      }
    }
    const auto replies = co_await reader.ask(std::move(queries), cluster::Line::bulk);
    for (const resp::Frame& reply : replies) {
      add_groups(resp::open_collection(reply).body, projection.count, picked);
    }
    // A bucket has shrunk since it was measured. Measuring a hash again may not help: Valkey counts expired
    // fields until it has removed them, but picks none.
    if (picked.size() < picks) {
      if (reader.type.kind != parts::Kind::hash) co_await io::start_over();
      const std::uint64_t repeats = distinct ? 0 : picks;
      picked = co_await from_everything(reader, projection, repeats);
    }
  }
  std::shuffle(picked.begin(), picked.end(), random);
  if (picked.size() > picks) picked.resize(picks);
  co_return std::move(picked);
}

io::Task<resp::Frame> pick_one(Reader reader, Projection names, resp::Protocol protocol) {
  auto picked = co_await pick(reader, 1, names);
  co_return picked.empty() ? resp::null(protocol) : std::move(picked[0]);
}

}  // namespace keyfan::bucketed
