#include "strategies/bucketed/sorted/removal.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "cluster/errors.hpp"
#include "parts/mover.hpp"
#include "strategies/bucketed/collections.hpp"
#include "strategies/bucketed/emptiness.hpp"

namespace keyfan::strategies::bucketed::sorted {
namespace {

const cluster::Script take_script{
    "allow-oom",
#include "parts/gate.lua.inc"

#include "strategies/bucketed/sorted/bucket.lua.inc"

#include "strategies/bucketed/sorted/take.lua.inc"
};

const cluster::Script trim_script{
    "allow-oom",
#include "parts/gate.lua.inc"

#include "strategies/bucketed/sorted/bucket.lua.inc"

#include "strategies/bucketed/sorted/window.lua.inc"

#include "strategies/bucketed/sorted/trim.lua.inc"
};

/// The most members that one script removes.
constexpr std::uint64_t batch = 1000;
const Window everything;

/// One command's removals, which follow the key through its moves.
class Removal {
 public:
  Removal(parts::Store& store, parts::Seen seen) : store_(store), seen_(std::move(seen)) {}

  io::Task<> pop(bool reverse, std::uint64_t count) {
    while (popped.size() / 2 < count) {
      Reader reader{store_, zsets, seen_};
      const Slice next{reverse, 0, std::min(count - popped.size() / 2, batch)};
      auto found = co_await io::attempt(merge(reader, everything, next));
      if (!found && found.failure.message != parts::outdated) co_await io::fail(found.failure.message);
      if (found && found->size() == 0) break;
      const std::size_t before = popped.size();
      turned_back_ = !found;
      if (found) co_await take(*found, reader.buckets);
      const std::size_t taken = (popped.size() - before) / 2;
      if (found && taken == found->size() && taken < next.limit) break;
      if (taken > 0) patience_.reset();
      if (turned_back_) {
        const bool goes_on = co_await follow();
        if (!goes_on) break;
      } else if (taken == 0) {
        co_await pause();  // Others took them first.
      }
    }
    co_return {};
  }

  io::Task<> trim(Window window) {
    std::vector<std::string> arguments = window.arguments();
    arguments.push_back(std::to_string(batch));
    std::vector<std::uint32_t> pending = all_buckets();
    while (!pending.empty()) {
      std::vector<Query> queries;
      queries.reserve(pending.size());
      for (const std::uint32_t bucket : pending) queries.push_back({bucket, {}, arguments, &trim_script});
      const auto replies = co_await send(queries);
      pending.clear();
      for (std::size_t i = 0; i < replies.size(); ++i) {
        if (replies[i].is_error() || replies[i][0].integer == 0) continue;
        removed += replies[i][0].integer;
        patience_.reset();
        if (replies[i][1].integer == 0) emptied_ = queries[i].bucket;
        if (std::cmp_equal(replies[i][0].integer, batch)) pending.push_back(queries[i].bucket);
      }
      co_await check(replies);
      if (!turned_back_ && (pending.empty() || store_.now() - seen_->asked < parts::lease_time)) continue;
      const std::optional<parts::Id> id = layout_id();
      const bool goes_on = co_await follow();
      if (!goes_on) break;
      if (turned_back_ || id != layout_id()) pending = all_buckets();
    }
    co_return {};
  }

  io::Task<> end_key_if_empty() {
    if (emptied_) co_await end_when_empty(store_, zsets, seen_, *emptied_);
    co_return {};
  }

  std::vector<std::string> popped;
  std::int64_t removed = 0;

 private:
  io::Task<> take(const Members& members, std::uint32_t buckets) {
    std::map<std::uint32_t, std::vector<std::size_t>> places;
    for (std::size_t at = 0; at < members.words.size(); at += 2) {
      places[parts::bucket_of(members.words[at], buckets)].push_back(at);
    }
    std::vector<Query> queries;
    for (const auto& [bucket, own] : places) {
      Query& query = queries.emplace_back(Query{.bucket = bucket, .script = &take_script});
      for (const std::size_t at : own) {
        query.arguments.emplace_back(members.words[at]);
        query.arguments.emplace_back(members.words[at + 1]);
      }
    }
    const auto replies = co_await send(queries);
    std::vector<std::size_t> taken;
    for (std::size_t i = 0; i < replies.size(); ++i) {
      if (replies[i].is_error()) continue;
      const std::vector<std::size_t>& own = places[queries[i].bucket];
      for (std::size_t k = 0; k < own.size(); ++k) {
        if (replies[i][k + 1].integer == 1) taken.push_back(own[k]);
      }
      if (replies[i][0].integer == 0) emptied_ = queries[i].bucket;
    }
    std::ranges::sort(taken);
    for (const std::size_t at : taken) {
      popped.emplace_back(members.words[at]);
      popped.emplace_back(members.words[at + 1]);
    }
    co_await check(replies);
    co_return {};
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
      if (error.empty() || cluster::says_not_run(error) || cluster::says_unknown_outcome(reply.text))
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
    if (popped.empty() && removed == 0) co_await io::fail(std::string{parts::outdated});
    co_return false;
  }

  io::Task<> pause() {
    if (!patience_) patience_.emplace(store_.sender());
    return patience_->wait();
  }

  [[nodiscard]] std::optional<parts::Id> layout_id() const {
    return seen_->descriptor ? std::optional{seen_->descriptor->layout.id} : std::nullopt;
  }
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

io::Task<std::vector<std::string>> pop(parts::Store& store, parts::Seen seen, bool reverse,
                                       std::uint64_t count) {
  Removal removal{store, std::move(seen)};
  const auto outcome = co_await io::attempt(removal.pop(reverse, count));
  // Members that have been removed would be lost with an error, so only an unknown outcome is worth one.
  if (!outcome && (removal.popped.empty() || cluster::says_unknown_outcome(outcome.failure.message)))
    co_await io::fail(outcome.failure.message);
  co_await io::attempt(removal.end_key_if_empty());  // Failing that, the janitor ends it.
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
  const auto outcome = co_await io::attempt(removal.trim(window));
  if (!outcome) {
    std::string error = outcome.failure.message;
    if (removal.removed > 0) error = cluster::after_effect(error);
    co_await io::fail(std::move(error));
  }
  co_await cluster::after_effect(removal.end_key_if_empty());
  co_return removal.removed;
}

}  // namespace keyfan::strategies::bucketed::sorted
