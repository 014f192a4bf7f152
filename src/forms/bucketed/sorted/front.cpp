#include "forms/bucketed/sorted/front.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>

#include "forms/bucketed/collections.hpp"
#include "forms/bucketed/elements.hpp"
#include "forms/bucketed/sorted/ranges.hpp"
#include "parts/locks/locks.hpp"

namespace keyfan::bucketed::sorted::front {
namespace {

constexpr std::uint64_t longest = 256;

/// All members from one end up to its last. One that the transaction has written lacks its score's text.
struct Front {
  [[nodiscard]] bool precedes(const Popped& one, const Popped& other) const {
    const Popped& lesser = highest ? other : one;
    const Popped& greater = highest ? one : other;
    return std::tie(lesser.number, lesser.name) < std::tie(greater.number, greater.name);
  }

  bool highest = false;
  std::deque<Popped> members;
};

struct Fronts {
  std::map<parts::Id, Front> by_layout;
};

Front& front_of(const parts::Sighting& seen) {
  return seen.locks->notes.get<Fronts>().by_layout[seen.descriptor->layout.id];
}

/// It has `count` members afterwards, unless the key has fewer.
io::Task<> extend(Engine& engine, parts::Seen seen, bool highest, std::uint64_t count) {
  Front& front = front_of(*seen);
  if (front.highest == highest && front.members.size() >= count) co_return {};
  Reader reader{engine.store(), zsets, seen};
  const Window all;
  const Slice first{highest, 0, std::max(count, std::min(longest, count + seen->locks->command_count - 1))};
  const Members found = co_await merge(reader, all, first);
  front = {highest};
  for (std::size_t at = 0; at < found.words.size(); at += 2) {
    const std::string_view score = found.words[at + 1];
    front.members.push_back({std::string{found.words[at]}, std::string{score}, to_score(score).value_or(0)});
  }
  co_return {};
}

std::vector<Popped> take(Front& front, std::uint64_t count) {
  const auto end = front.members.begin() +
                   static_cast<std::ptrdiff_t>(std::min<std::uint64_t>(count, front.members.size()));
  std::vector<Popped> taken{std::make_move_iterator(front.members.begin()), std::make_move_iterator(end)};
  front.members.erase(front.members.begin(), end);
  return taken;
}

io::Task<> remove(Engine& engine, parts::Seen seen, std::vector<std::string_view> names) {
  const Elements elements{names};
  if (!names.empty())
    co_await on_elements(engine, zsets, std::move(seen), zsets.remove, elements, Effect::removes);
  co_return {};
}

std::vector<std::string_view> names_of(const std::vector<Popped>& members) {
  std::vector<std::string_view> names;
  names.reserve(members.size());
  for (const Popped& member : members) names.emplace_back(member.name);
  return names;
}

/// How many of the front's members have a score up to `max`, a bound as Redis takes one. Nothing if there may
/// be more.
std::optional<std::uint64_t> count_up_to(const Front& front, std::string_view max) {
  const bool is_open = max.starts_with('(');
  const std::optional<double> bound = to_score(max.substr(is_open ? 1 : 0));
  if (!bound || front.highest) return std::nullopt;
  const auto beyond = std::ranges::find_if(front.members, [&](const Popped& member) {
    return is_open ? member.number >= *bound : member.number > *bound;
  });
  if (beyond == front.members.end()) return std::nullopt;
  return beyond - front.members.begin();
}

}  // namespace

io::Task<std::vector<Popped>> pop(Engine& engine, parts::Seen seen, bool highest, std::uint64_t count) {
  co_await extend(engine, seen, highest, count);
  std::vector<Popped> popped = take(front_of(*seen), count);
  co_await remove(engine, seen, names_of(popped));
  for (Popped& member : popped) {
    if (!member.score.empty()) continue;
    std::vector<double> one(1, member.number);
    auto texts = co_await printed(engine.sender(), cluster::slot_of(seen->key), std::move(one));
    member.score = std::move(texts[0]);
  }
  co_return std::move(popped);
}

io::Task<std::int64_t> remove_range(Engine& engine, parts::Seen seen, const Range& range) {
  const bool is_from_lowest =
      !range.by_rank && !range.window.by_lex && (range.window.min == "-inf" || range.window.min == "0");
  if (is_from_lowest && seen->locks->command_count > 1) {
    co_await extend(engine, seen, false, 1);
    Front& front = front_of(*seen);
    const std::optional<std::uint64_t> count = count_up_to(front, range.window.max);
    if (count && front.members[0].number >= to_score(range.window.min)) {
      const std::vector<Popped> doomed = take(front, *count);
      co_await remove(engine, seen, names_of(doomed));
      co_return std::ssize(doomed);
    }
  }
  forget(*seen);
  Reader reader{engine.store(), zsets, seen};
  const Members members = co_await read(reader, range);
  std::vector<std::string_view> names;
  names.reserve(members.size());
  for (std::size_t at = 0; at < members.words.size(); at += 2) names.push_back(members.words[at]);
  co_await remove(engine, seen, std::move(names));
  co_return static_cast<std::int64_t>(members.size());
}

void note_score(const parts::Sighting& seen, std::string_view member, double score) {
  if (seen.locks == nullptr) return;
  Front& front = front_of(seen);
  // Whether Redis keeps the sign of a zero depends on the old score, and on the bucket's encoding.
  if (score == 0 || front.members.size() > 2 * longest) return forget(seen);
  std::erase_if(front.members, [member](const Popped& other) { return other.name == member; });
  Popped written{.name = std::string{member}, .number = score};
  const auto place =
      std::ranges::lower_bound(front.members, written, std::bind_front(&Front::precedes, &front));
  if (place != front.members.end()) front.members.insert(place, std::move(written));
}

void forget(const parts::Sighting& seen) {
  if (seen.locks != nullptr) front_of(seen).members.clear();
}

}  // namespace keyfan::bucketed::sorted::front
