#include "forms/locking/queue.hpp"

#include <deque>

#include "forms/locking/steps.hpp"
#include "io/signal.hpp"

namespace keyfan::locking {
namespace {

/// A group is complete once it has this much, so that its locks are short.
constexpr std::size_t most_members = 256;
constexpr std::size_t most_words = 20'000;

struct Waiter {
  enum class Verdict : std::uint8_t { lead, done, go_alone };

  Member* member;
  io::Signal signal;
  Verdict verdict = Verdict::lead;
  std::optional<io::Failure> failure;
};

struct Queues {
  /// By protocol and least key. The first waiter leads.
  std::map<std::string, std::deque<Waiter*>> lines;
};

std::string line_of(const Member& member) {
  std::string_view least = member.calls[0].key();
  for (const Call& call : member.calls) {
    for (const cluster::KeyPosition& key : call.keys) least = std::min(least, call.words[key.word]);
  }
  return (member.protocol == resp::Protocol::resp2 ? "2" : "3") + std::string{least};
}

/// Tries until the members have run or patience is out. Several that have met trouble give up at once, since
/// it may concern only one of them.
io::Task<> persist(Engine& engine, std::vector<Member*> members) {
  const bool is_watched = !members[0]->watches->empty();
  parts::Patience patience{engine.sender()};
  for (unsigned rank = 0;; ++rank) {
    Attempt attempt{engine, members, rank};
    const auto done = co_await io::attempt(attempt.run());
    if (done) co_return {};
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
  const auto place = lines.try_emplace(line_of(member)).first;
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
    const auto done = co_await io::attempt(persist(engine, group));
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

}  // namespace keyfan::locking
