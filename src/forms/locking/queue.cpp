#include "forms/locking/queue.hpp"

#include <deque>

#include "forms/locking/steps.hpp"
#include "io/signal.hpp"
#include "resp/framer.hpp"

namespace keyfan::locking {
namespace {

/// A group is complete once it has this much, so that its locks are short.
constexpr std::size_t most_members = 256;
constexpr std::size_t most_words = 20'000;
/// No lock can be taken in a migrating slot, where Redis would still serve a command on one key.
constexpr std::chrono::seconds longest_migration{60};
constexpr std::chrono::milliseconds migration_rest{10};

struct Waiter {
  enum class Verdict : std::uint8_t { lead, done, go_alone };

  Member* member;
  io::Signal signal;
  Verdict verdict = Verdict::lead;
  std::optional<io::Failure> failure;
};

struct Queues {
  /// By protocol and one key. The first waiter leads.
  std::map<std::string, std::deque<Waiter*>> lines;
  /// The keys of the groups that are running, and their lines' keys.
  std::map<std::string, std::string, std::less<>> busy;
};

/// The key that it is likeliest to share with others: a split one, or one that a group has now.
std::string_view key_to_queue_by(Engine& engine, const Member& member) {
  const auto& busy = engine.local<Queues>().busy;
  std::tuple<int, std::string_view> best{3, {}};
  for (const Call& call : member.calls) {
    for (const cluster::KeyPosition& position : call.keys) {
      const std::string_view key = call.words[position.word];
      const auto group = busy.find(key);
      if (group != busy.end()) best = std::min(best, {0, group->second});
      best = std::min(best, {engine.store().leases().find(key) != nullptr ? 1 : 2, key});
    }
  }
  return std::get<1>(best);
}

/// Tries until the members have run or patience is out. Several that have met trouble give up at once, since
/// it may concern only one of them.
io::Task<> persist(Engine& engine, std::vector<Member*> members) {
  const bool is_watched = !members[0]->watches->empty();
  parts::Patience patience{engine.sender()};
  const io::Instant start = engine.store().now();
  for (unsigned rank = 0;; ++rank) {
    Attempt attempt{engine, members, rank};
    const auto done = co_await io::attempt(attempt.run());
    if (done) co_return {};
    if (done.failure.is_migrating() && !is_watched && engine.store().now() - start < longest_migration) {
      co_await io::sleep(engine.sender().clock(), migration_rest);
      patience.renew();
      continue;
    }
    const bool may_pass = done.failure.is_outdated() || (members.size() == 1 && done.failure.did_not_run());
    if (!may_pass || is_watched) co_await io::fail(done.failure);
    const auto waited = co_await io::attempt(patience.wait());
    if (!waited) co_await io::fail(done.failure);
    for (auto& [ticket, locks] : attempt.blockers) {
      parts::Ticket other{ticket};
      if (patience.is_wearing())
        co_await parts::settle(engine.sender(), std::move(other), std::move(locks), false);
    }
    if (attempt.blockers.empty()) co_await attempt.look_again(patience);
  }
}

io::Task<> alone(Engine& engine, Member& member) { return persist(engine, std::vector<Member*>(1, &member)); }

}  // namespace

io::Task<> run_locked(Engine& engine, Member& member) {
  if (!member.watches->empty()) co_return co_await alone(engine, member);
  auto& lines = engine.local<Queues>().lines;
  const std::string shared{key_to_queue_by(engine, member)};
  const auto place = lines.try_emplace((member.protocol == resp::Protocol::resp2 ? "2" : "3") + shared).first;
  std::deque<Waiter*>& line = place->second;
  Waiter self{&member};
  line.push_back(&self);
  if (line.size() > 1) co_await self.signal.wait();

  if (self.verdict == Waiter::Verdict::lead) {
    std::vector<Member*> group;
    for (std::size_t words = 0; group.size() < std::min(line.size(), most_members) && words < most_words;) {
      group.push_back(line[group.size()]->member);
      for (const Call& call : group.back()->calls) words += call.words.size();
    }
    auto& busy = engine.local<Queues>().busy;
    std::vector<decltype(busy.begin())> claimed;
    for (const Member* each : group) {
      for (const Call& call : each->calls) {
        for (const cluster::KeyPosition& key : call.keys) {
          const auto entry = busy.try_emplace(std::string{call.words[key.word]}, shared);
          if (entry.second) claimed.push_back(entry.first);
        }
      }
    }
    const auto done = co_await io::attempt(persist(engine, group));
    for (const auto entry : claimed) busy.erase(entry);
    const bool is_settled =
        done || group.size() == 1 || done.failure.may_have_run() || done.failure.is_outdated();
    io::Clock& clock = engine.sender().clock();
    for (std::size_t i = 0; i < group.size(); ++i, line.pop_front()) {
      Waiter& waiter = *line.front();
      waiter.verdict = is_settled ? Waiter::Verdict::done : Waiter::Verdict::go_alone;
      if (!done) waiter.failure = done.failure;
      waiter.signal.give_later(clock);
    }
    // Those behind would each wait as long for the same node.
    for (; !done && done.failure.is_outage() && !line.empty(); line.pop_front()) {
      line.front()->verdict = Waiter::Verdict::go_alone;
      line.front()->signal.give_later(clock);
    }
    if (line.empty()) {
      lines.erase(place);
    } else {
      line.front()->signal.give_later(clock);
    }
  }
  if (self.verdict == Waiter::Verdict::go_alone) co_return co_await alone(engine, member);
  if (self.failure) co_await io::fail(*self.failure);
  co_return {};
}

std::span<const Call> first_few(std::span<const Call> calls) {
  constexpr std::size_t burst_words = 1000;
  std::size_t count = 0;
  for (std::size_t words = 0; count < calls.size() && words < burst_words; ++count)
    words += calls[count].words.size();
  return calls.first(count);
}

io::Task<splitting::Served> serve_as_one(Engine& engine, std::span<const Call> calls) {
  std::map<cluster::Slot, Watch> no_watches;
  Member member{
      .calls = calls, .protocol = calls[0].protocol, .watches = &no_watches, .needs_split_key = true};
  const auto done = co_await io::attempt(run_locked(engine, member));
  splitting::Served served(calls.size());
  if (done) {
    std::ranges::transform(resp::elements(member.reply), served.begin(),
                           [](std::string_view reply) { return resp::Frame{reply}; });
  } else if (done.failure.may_have_run() || (calls.size() == 1 && done.failure.is_outage())) {
    std::ranges::fill(served, resp::error(done.failure.message));
  }
  co_return std::move(served);
}

}  // namespace keyfan::locking
