#include "forms/bucketed/sorted/removal.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "engine/scores.hpp"
#include "forms/bucketed/collections.hpp"
#include "forms/bucketed/emptiness.hpp"
#include "parts/through.hpp"
#include "parts/turns.hpp"

namespace keyfan::bucketed::sorted {
namespace {

const cluster::Script take_script{
    "allow-oom",
#include "forms/bucketed/sorted/take.lua.inc"
};

const cluster::Script trim_script{
    "allow-oom",
#include "forms/bucketed/sorted/trim.lua.inc"
};

/// The most members that one script removes.
constexpr std::uint64_t batch = 1000;
/// The most buckets that are trimmed between two looks at the lease.
constexpr std::size_t widest_wave = 1024;
/// A pop that has lost a member to a rival reads this many more, to try in turn without asking every bucket.
constexpr std::uint64_t spares = 32;
const Window everything;

std::optional<parts::Id> layout_id(const parts::Sighting& seen) {
  return seen.descriptor ? std::optional{seen.descriptor->layout.id} : std::nullopt;
}

/// A new value starts at a random generation, and a move adds one.
bool was_moved(const parts::Sighting& from, const parts::Sighting& to) {
  return from.descriptor && to.descriptor && to.descriptor->generation == from.descriptor->generation + 1;
}

/// One command's removals, which follow the key through its moves.
class Removal {
 public:
  Removal(parts::Store& store, parts::Seen seen) : store_(store), seen_(std::move(seen)) {}

  io::Task<> pop(bool reverse, std::uint64_t count) {
    for (std::uint64_t extra = 0; popped.size() < count;) {
      if (turned_back_ || lease_is_over()) {
        const bool goes_on = co_await follow();
        if (!goes_on) break;
      }
      Reader reader{store_, zsets, seen_};
      const std::uint64_t wanted = std::min(count - popped.size(), batch);
      const Slice next{reverse, 0, wanted + extra};
      auto found = co_await io::attempt(merge(reader, everything, next));
      if (!found && !found.failure.is_outdated()) co_await io::fail(found.failure);
      turned_back_ = !found;
      if (turned_back_) continue;

      const std::size_t before = popped.size();
      co_await take_first(wanted, found->words, reader.buckets);
      const std::size_t taken = popped.size() - before;
      if (taken == found->size() && taken < next.limit) break;
      if (taken < wanted) extra = spares;
      if (taken > 0) patience_.reset();
      if (taken == 0 && !turned_back_) co_await pause();
    }
    co_return {};
  }

  /// With `by_rank`, the window means nothing for another value of the key.
  io::Task<> trim(Window window, bool by_rank) {
    std::vector<std::string> arguments = window.arguments();
    arguments.push_back(std::to_string(batch));
    std::vector<std::uint32_t> pending = all_buckets();
    while (!pending.empty()) {
      std::vector<Query> queries;
      for (; !pending.empty() && queries.size() < widest_wave; pending.pop_back())
        queries.push_back({pending.back(), {}, arguments, &trim_script});
      const auto replies = co_await send(queries);
      for (std::size_t i = 0; i < replies.size(); ++i) {
        if (replies[i].is_wrong_type()) pending.push_back(queries[i].bucket);
        if (replies[i].is_error() || replies[i][0].integer == 0) continue;
        removed += replies[i][0].integer;
        patience_.reset();
        if (replies[i][1].integer == 0) emptied_ = queries[i].bucket;
        if (std::cmp_equal(replies[i][0].integer, batch)) pending.push_back(queries[i].bucket);
      }
      co_await check(replies);
      if (!turned_back_ && (pending.empty() || !lease_is_over())) continue;
      const parts::Seen earlier = seen_;
      const bool goes_on = co_await follow();
      if (!goes_on) break;
      if (layout_id(*earlier) == layout_id(*seen_)) continue;
      if (by_rank && !was_moved(*earlier, *seen_)) co_await io::start_over();
      pending = all_buckets();
    }
    co_return {};
  }

  io::Task<> end_key_if_empty() {
    if (emptied_) co_await end_when_empty(store_, zsets, seen_, *emptied_);
    co_return {};
  }

  std::vector<Popped> popped;
  std::int64_t removed = 0;

 private:
  /// Takes up to `wanted` of the members, passing over those that rivals have taken.
  io::Task<> take_first(std::uint64_t wanted, resp::Words members, std::uint32_t buckets) {
    const std::size_t goal = popped.size() + wanted;
    for (bool in_order = true; in_order && !turned_back_ && !members.empty() && popped.size() < goal;) {
      const resp::Words some = members.first(std::min(members.size(), 2 * (goal - popped.size())));
      members = members.subspan(some.size());
      in_order = co_await take(some, buckets);
    }
    co_return {};
  }

  /// False if one of them has another score by now, and so may still belong before the members that follow.
  io::Task<bool> take(resp::Words members, std::uint32_t buckets) {
    std::map<std::uint32_t, std::vector<std::string>> shares;
    for (std::size_t at = 0; at < members.size(); at += 2) {
      std::vector<std::string>& share = shares[parts::bucket_of(members[at], buckets)];
      share.emplace_back(members[at]);
      share.emplace_back(members[at + 1]);
    }
    std::vector<Query> queries;
    queries.reserve(shares.size());
    for (auto& [bucket, share] : shares) queries.push_back({bucket, {}, std::move(share), &take_script});
    const auto replies = co_await send(queries);
    bool in_order = true;
    for (std::size_t i = 0; i < replies.size(); ++i) {
      if (replies[i].is_error()) continue;
      const std::vector<std::string>& words = queries[i].arguments;
      for (std::size_t at = 0; at < words.size(); at += 2) {
        const std::int64_t fate = replies[i][at / 2 + 1].integer;
        if (fate > 0) popped.push_back({words[at], words[at + 1], to_score(words[at + 1]).value_or(0)});
        in_order &= fate >= 0;
      }
      if (replies[i][0].integer == 0) emptied_ = queries[i].bucket;
    }
    co_await check(replies);
    co_return in_order;
  }

  io::Task<std::vector<resp::Value>> send(const std::vector<Query>& queries) {
    std::vector<cluster::Command> commands;
    commands.reserve(queries.size());
    for (const Query& query : queries) commands.push_back(command_for(*seen_, query));
    return cluster::try_all(store_.sender(), std::move(commands));
  }

  /// Notes a fence or a held gate, and fails with the gravest other error.
  io::Task<> check(const std::vector<resp::Value>& replies) {
    turned_back_ = std::ranges::any_of(replies, &resp::Value::is_wrong_type);
    std::string error;
    for (const resp::Value& reply : replies) {
      if (!reply.is_error() || reply.is_wrong_type()) continue;
      if (error.empty() || io::Fault::of(error).did_not_run() || reply.fault().may_have_run())
        error = reply.text;
    }
    if (!error.empty()) co_await io::fail(std::move(error));
    co_await store_.check_fresh(seen_);
    co_return {};
  }

  /// Looks at the key again. False if it is a sorted set no more, and so has nothing left to remove.
  io::Task<bool> follow() {
    if (turned_back_ && seen_->descriptor) {
      if (!patience_) patience_.emplace(store_.sender());
      seen_ = co_await parts::reopen(store_, seen_, *patience_);
    } else {
      if (turned_back_) co_await pause();
      seen_ = co_await store_.open(seen_->key);
    }
    if (seen_->type == parts::name_of(zsets.kind)) co_return true;
    if (popped.empty() && removed == 0) co_await io::start_over();
    co_return false;
  }

  io::Task<> pause() {
    if (!patience_) patience_.emplace(store_.sender());
    return patience_->wait();
  }

  [[nodiscard]] bool lease_is_over() const { return store_.now() - seen_->asked >= parts::lease_time; }
  [[nodiscard]] std::vector<std::uint32_t> all_buckets() const {
    return parts::PartSet::first(seen_->descriptor ? bucket_count(*seen_) : 1).list();
  }

  parts::Store& store_;
  parts::Seen seen_;
  std::optional<parts::Patience> patience_;  ///< Since the latest progress.
  bool turned_back_ = false;
  std::optional<std::uint32_t> emptied_;  ///< A bucket that may have lost its last member.
};

/// The cut beside the member at `rank`, which counts from the end if negative; nothing if there is none.
io::Task<std::optional<Cut>> cut_at(Reader& reader, std::int64_t rank, bool after) {
  const Slice one{rank < 0, static_cast<std::uint64_t>(rank < 0 ? -1 - rank : rank), 1};
  const Members found = co_await merge(reader, everything, one);
  if (found.size() == 0) co_return std::nullopt;
  co_return Cut{after, std::string{found.words[1]}, std::string{found.words[0]}};
}

}  // namespace

io::Task<std::vector<Popped>> pop(Engine& engine, parts::Seen seen, bool reverse, std::uint64_t count) {
  // Rivals all want the same member, so a thread's pops take turns. That only saves work, and so one that has
  // waited long, perhaps behind timeouts, does not hold up the next.
  auto& turns = engine.local<parts::Turns>();
  io::Clock& clock = engine.sender().clock();
  const std::string key = seen->key;
  const io::Instant arrived = clock.now();
  const parts::Turns::Wait turn = turns.wait(key);
  co_await turn;
  const bool is_late = clock.now() - arrived >= engine.sender().timeout();
  if (is_late) turns.pass(key, clock);
  Removal removal{engine.store(), std::move(seen)};
  const auto outcome = co_await io::attempt(removal.pop(reverse, count));
  if (!is_late) turns.pass(key, clock);

  // Members that have been removed would be lost with an error, so only an unknown outcome is worth one.
  if (!outcome && (removal.popped.empty() || outcome.failure.may_have_run()))
    co_await io::fail(outcome.failure);
  co_await io::attempt(removal.end_key_if_empty());  // Failing that, the janitor ends it.
  std::ranges::sort(removal.popped, {}, [](const Popped& each) { return std::tie(each.number, each.name); });
  if (reverse) std::ranges::reverse(removal.popped);
  co_return std::move(removal.popped);
}

io::Task<std::int64_t> remove_range(parts::Store& store, parts::Seen seen, const Range& range) {
  Window window = range.window;
  if (range.by_rank) {
    Reader reader{store, zsets, seen};
    window.upper = co_await cut_at(reader, range.stop, true);
    if (!window.upper && range.stop >= 0) window.upper = co_await cut_at(reader, -1, true);
    if (!window.upper) co_return 0;
    if (range.start != 0) window.lower = co_await cut_at(reader, range.start, false);
    if (!window.lower && range.start < 0) window.lower = co_await cut_at(reader, 0, false);
    if (!window.lower && range.start != 0) co_return 0;
  }
  Removal removal{store, std::move(seen)};
  const auto outcome = co_await io::attempt(removal.trim(window, range.by_rank));
  co_await io::took_effect(outcome || removal.removed > 0);
  if (!outcome) co_await io::fail(outcome.failure);
  co_await removal.end_key_if_empty();
  co_return removal.removed;
}

}  // namespace keyfan::bucketed::sorted
