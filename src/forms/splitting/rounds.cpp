#include "forms/splitting/rounds.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "engine/engine.hpp"
#include "io/signal.hpp"
#include "resp/framer.hpp"

namespace keyfan::splitting {
namespace {

constexpr std::size_t most_calls = 512;

struct Waiter {
  std::span<const Call> calls;
  io::Signal signal;
  std::optional<Served> replies;  ///< Woken without any, it leads the next round.
};

struct Line {
  Round round;
  std::deque<Waiter*> waiters;
};

struct Lines {
  std::multimap<std::string, Line, std::less<>> by_key;
};

}  // namespace

io::Task<Served> in_round(Engine& engine, Round round, std::span<const Call> calls) {
  auto& lines = engine.local<Lines>().by_key;
  const auto [first, last] = lines.equal_range(calls[0].key());
  auto place = std::find_if(first, last, [round](const auto& entry) { return entry.second.round == round; });
  if (place == last) place = lines.emplace(calls[0].key(), Line{round});
  std::deque<Waiter*>& line = place->second.waiters;
  Waiter self{calls};
  line.push_back(&self);
  if (line.size() > 1) co_await self.signal.wait();
  if (self.replies) co_return std::move(*self.replies);

  std::vector<Call> gathered;
  for (auto waiter = line.begin(); waiter != line.end() && gathered.size() < most_calls; ++waiter)
    gathered.insert(gathered.end(), (*waiter)->calls.begin(), (*waiter)->calls.end());
  auto served = co_await io::attempt(round(engine, gathered));
  Frames replies = std::move(served.value).value_or(Frames{});

  io::Clock& clock = engine.sender().clock();
  auto next = std::make_move_iterator(replies.begin());
  do {
    Waiter& waiter = *line.front();
    line.pop_front();
    const std::ptrdiff_t share = std::min(std::ssize(waiter.calls), replies.end() - next.base());
    waiter.replies.emplace(next, next + share);
    next += share;
    waiter.signal.give_later(clock);
  } while (next.base() != replies.end());
  if (line.empty()) {
    lines.erase(place);
  } else {
    line.front()->signal.give_later(clock);
  }
  co_return std::move(*self.replies);
}

Frames error_for_all(const resp::Frame& error, std::size_t count) {
  const bool is_for_all = count == 1 || resp::fault_of(error).is_outage();
  Frames errors(is_for_all ? count : 0, error);
  return errors;
}

}  // namespace keyfan::splitting
