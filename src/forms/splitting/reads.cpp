#include "forms/splitting/reads.hpp"

#include <algorithm>

#include "engine/engine.hpp"
#include "forms/locking/queue.hpp"
#include "forms/splitting/keyspace.hpp"
#include "io/reply_memory.hpp"
#include "io/signal.hpp"

namespace keyfan::splitting {
namespace {

using Calls = std::span<const Call>;

struct Reading {
  io::FanOutCounter counter = io::FanOutCounter::open();
  std::uint32_t sent_at_once = 0;
  io::Signal end;
  io::Result<resp::Frame> reply;
  bool is_dropped = false;
};

/// One element may be of any size, so replies are dropped once those that are `held` are large.
io::Task<> fill_in(Reading& reading, Reply read, std::size_t& held) {
  auto reply = co_await io::attempt(std::move(read));
  reading.is_dropped = held > io::ReplyMemory::in_flight;
  if (reply) held += reply->size();
  if (!reading.is_dropped) reading.reply = std::move(reply);
  reading.end.give();
  co_return {};
}

/// TTL, EXISTS and the like. It fails if the key is not the one that the reads beside it have `seen`.
Reply look(Engine& engine, Call call, parts::Seen seen) {
  const parts::Seen fresh = co_await engine.store().open(seen->key);
  if (fresh->stored != seen->stored) co_await io::start_over();
  co_await end_if_lapsed(engine, call, fresh);
  co_return keyspace::read(call, *fresh).value_or("");
}

enum class Stop : std::uint8_t { none, asked_again, needs_locks, failed };

/// Adds the replies that are in order to `served`. Gives the reason why no more of them count.
io::Task<Stop> side_by_side(Engine& engine, Calls calls, const LiveRule& rule, parts::Seen seen,
                            Served& served) {
  std::vector<Reading> readings(calls.size());
  std::size_t held = 0;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const io::FanOutCounter::Use use{readings[i].counter};
    const Call& call = calls[i];
    Reply read =
        call.spec->kind ? call.spec->handler->run(engine, call, rule, seen) : look(engine, call, seen);
    engine.spawn(fill_in(readings[i], std::move(read), held));
    readings[i].sent_at_once = readings[i].counter.count();
  }
  Stop stop = Stop::none;
  for (Reading& reading : readings) {
    co_await reading.end.wait();
    const std::uint32_t sent = reading.counter.close();
    io::FanOutCounter::current().charge(sent);
    if (stop == Stop::none && reading.is_dropped) stop = Stop::failed;
    if (stop != Stop::none) continue;
    const io::Failure& failure = reading.reply.failure;
    if (reading.reply || (failure.is_outage() && !failure.is_outdated())) {
      served.emplace_back(reading.reply ? std::move(*reading.reply) : resp::error(failure.message));
      if (sent > reading.sent_at_once) stop = Stop::asked_again;
    } else {
      stop = failure.kind == io::Fault::Kind::needs_locks ? Stop::needs_locks : Stop::failed;
    }
  }
  co_return stop;
}

}  // namespace

bool is_short_read(const Call& call, parts::Kind kind) {
  const CommandSpec& spec = *call.spec;
  const bool suits_key = spec.kind ? spec.kind == kind && spec.handler != nullptr : call.words.size() == 2;
  // A bulky one takes another line.
  std::size_t bytes = 0;
  for (const std::string_view word : call.words) bytes += word.size();
  return suits_key && spec.is(Trait::short_reply) && bytes <= cluster::bulky_bytes / 2;
}

io::Task<Served> read_in_order(Engine& engine, Calls calls, const LiveRule& rule, parts::Seen seen) {
  calls = locking::first_few(calls);
  Served served;
  // The first shows whether such reads take one step.
  Stop stop = co_await side_by_side(engine, calls.first(1), rule, seen, served);
  if (stop == Stop::asked_again) co_return std::move(served);
  if (stop == Stop::none) stop = co_await side_by_side(engine, calls.subspan(1), rule, seen, served);
  if (stop == Stop::needs_locks) {
    const Calls rest = calls.subspan(served.size());
    const auto differs = [&rest](const Call& call) { return call.spec != rest[0].spec; };
    const Calls alike{rest.begin(), std::ranges::find_if(rest, differs)};
    Served more = co_await locking::serve_as_one(engine, alike);
    std::ranges::move(more, std::back_inserter(served));
  }
  // Tried side by side again, the rest could be dropped again and again.
  served.resize(calls.size());
  co_return std::move(served);
}

}  // namespace keyfan::splitting
