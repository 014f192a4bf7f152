#include "forms/splitting/burst.hpp"

#include <algorithm>
#include <map>

#include "engine/engine.hpp"
#include "engine/events/announce.hpp"
#include "forms/splitting/keyspace.hpp"
#include "forms/splitting/reads.hpp"
#include "forms/splitting/split_form.hpp"
#include "forms/splitting/splitting.hpp"
#include "io/signal.hpp"
#include "resp/framer.hpp"

namespace keyfan::burst {
namespace {

using Calls = std::span<const Call>;

struct Member {
  io::Signal signal;
  resp::Frame reply;
};

struct Burst {
  std::uint64_t way = 0;
  std::vector<Call> calls;  ///< Each lives until its member has its reply.
  std::vector<Member*> members;
};

struct Bursts {
  /// By client and key.
  std::map<std::pair<const void*, std::string_view>, Burst> open;
  std::uint32_t serial = 0;
};

bool runs_together(const Call& call, parts::Kind kind) {
  const Handler* handler = call.spec->handler;
  return call.spec->kind == kind && handler != nullptr && handler->joins != nullptr && handler->joins(call);
}

/// The first commands, as far as they all fit.
Calls leading(Calls calls, bool (*fits)(const Call&, parts::Kind), parts::Kind kind) {
  return {calls.begin(), std::ranges::find_if_not(calls, [=](const Call& call) { return fits(call, kind); })};
}

/// For commands with refreshes of the TTL among them, of which one is the last command. The others run
/// together. A refresh is skipped if one of them that follows it has found the key, and a later refresh acts
/// for it.
io::Task<Served> refresh_last(Engine& engine, Calls calls, const LiveRule& rule, parts::Seen seen) {
  const auto is_refresh = [](const Call& call) { return !call.spec->kind; };
  std::vector<Call> others;
  std::ranges::remove_copy_if(calls, std::back_inserter(others), is_refresh);
  Served rest = co_await split_form(seen->descriptor->layout.kind).run_together(engine, others, rule, seen);

  Served served;
  std::vector<std::size_t> refreshes;
  std::size_t skipped = 0;
  for (auto other = rest.begin(); other != rest.end();) {
    if (is_refresh(calls[served.size()])) {
      refreshes.push_back(served.size());
      served.emplace_back();
      continue;
    }
    if (other->has_value() && !resp::is_error(other->value())) skipped = refreshes.size();
    served.push_back(std::move(*other++));
  }
  if (skipped == 0) co_return std::move(served);
  const bool is_complete = skipped == refreshes.size() && rest.size() == others.size() &&
                           std::cmp_equal(std::count(served.begin(), served.end(), std::nullopt), skipped);
  const Calls acting = calls.subspan(is_complete ? served.size() : refreshes[skipped - 1], 1);
  Served replies = co_await splitting::in_round(engine, keyspace::expire_together, acting);
  if (replies.empty()) replies.emplace_back(co_await engine.execute(acting[0]));
  const resp::Frame reply = replies[0].value_or("");
  for (std::size_t i = 0; i < skipped; ++i)
    served[refreshes[i]] = resp::is_error(reply) ? reply : resp::integer(1);
  if (is_complete) served.emplace_back(reply);
  co_return std::move(served);
}

/// As many of the first commands as suit `refresh_last`.
Calls refreshing(Engine& engine, Calls calls, const parts::Sighting& seen) {
  if (!seen.descriptor) return {};
  std::size_t count = 0;
  bool has_others = false;
  for (std::size_t i = 0, refreshes = 0; i < calls.size(); ++i) {
    if (keyspace::is_refresh(engine, calls[i], seen)) {
      if (++refreshes > 1 && has_others) count = i + 1;
    } else if (runs_together(calls[i], seen.descriptor->layout.kind) &&
               calls[i].spec->access == Access::native) {
      has_others = true;
    } else {
      break;
    }
  }
  return calls.first(count);
}

io::Task<Served> serve_some(Engine& engine, Calls calls, const LiveRule& rule) {
  const std::string key{calls[0].key()};
  if (engine.store().leases().find(key) == nullptr || events::are_on(engine)) co_return Served{};
  parts::Seen seen = co_await engine.store().lease(key);
  if (!refreshing(engine, calls, *seen).empty()) {
    // The key must not expire before the last refresh, and a lease may not know of a shorter TTL.
    seen = co_await engine.store().renew(key);
    const Calls some = refreshing(engine, calls, *seen);
    if (!some.empty()) co_return co_await refresh_last(engine, some, rule, seen);
  }
  if (!seen->descriptor) co_return Served{};
  const parts::Kind kind = seen->descriptor->layout.kind;
  const Calls own = leading(calls, runs_together, kind);
  const Calls reads = leading(calls, splitting::is_short_read, kind);
  if (reads.size() > own.size()) co_return co_await split_form(kind).read_together(engine, reads, rule, seen);
  if (!own.empty()) co_return co_await split_form(kind).run_together(engine, own, rule, seen);
  const Calls expiries{calls.begin(), std::ranges::find_if_not(calls, keyspace::is_sound_expire)};
  if (expiries.empty()) co_return Served{};
  co_return co_await splitting::in_round(engine, keyspace::expire_together, expiries);
}

io::Task<> serve(Engine& engine, Burst burst) {
  for (std::size_t done = 0; done < burst.calls.size();) {
    const Calls rest = Calls{burst.calls}.subspan(done);
    const auto rules = engine.rules();
    const LiveRule* rule = rules->find(rest[0].key());
    io::Result<Served> result;
    if (traits_of(rule).splits) result = co_await io::attempt(serve_some(engine, rest, *rule));
    Served served = std::move(result.value).value_or(Served{});
    if (served.empty()) served.emplace_back();
    if (result.failure.is_outage())
      served[0] = resp::error(result.failure.did_not_run() ? result.failure.message
                                                           : io::not_run("a node did not answer"));
    for (std::optional<resp::Frame>& reply : served) {
      const Call& call = burst.calls[done];
      if (!reply) {
        reply = co_await engine.execute(call);
      } else if (const parts::Lease* lease = engine.store().leases().find(call.key())) {
        if (splitting::should_sample(engine, call, *rule, lease->sighting.get())) engine.sample(call.key());
      }
      Member& member = *burst.members[done++];
      member.reply = std::move(*reply);
      member.signal.give_later(engine.sender().clock());
    }
  }
  co_return {};
}

/// `gathers` if more of its client's commands may join during this turn of the loop.
Reply take_part(Engine& engine, Call call, const void* origin, std::uint64_t way, bool gathers) {
  auto& open = engine.local<Bursts>().open;
  const auto [place, is_first] = open.try_emplace({origin, call.key()}, Burst{way});
  Member self;
  place->second.calls.push_back(call);
  place->second.members.push_back(&self);
  if (is_first) {
    if (gathers) co_await io::sleep(engine.sender().clock(), {});
    engine.spawn(serve(engine, std::move(open.extract(place).mapped())));
  }
  co_await self.signal.wait();
  co_return std::move(self.reply);
}

}  // namespace

bool suits(const ClientRequest& request) {
  const Call& call = request.call;
  const parts::Lease* lease = request.engine.store().leases().find(call.key());
  if (lease == nullptr || request.plan.may_erase_host || request.plan.must_be_followed ||
      events::are_on(request.engine))
    return false;
  const parts::Kind kind = lease->sighting->descriptor->layout.kind;
  return runs_together(call, kind) || keyspace::is_sound_expire(call) ||
         (splitting::is_short_read(call, kind) && (request.is_followed || is_open(request)));
}

bool is_open(const ClientRequest& request) {
  const auto& open = request.engine.local<Bursts>().open;
  return !open.empty() && open.contains({request.origin, request.call.key()});
}

bool join(ClientRequest& request) {
  Engine& engine = request.engine;
  auto& bursts = engine.local<Bursts>();
  const auto open = bursts.open.find({request.origin, request.call.key()});
  const std::uint64_t own =
      open != bursts.open.end() ? open->second.way : way(WayGroup::bursts, ++bursts.serial);
  return request.run(own, [&engine, origin = request.origin, own, gathers = request.is_followed](Call call) {
    return take_part(engine, call, origin, own, gathers);
  });
}

}  // namespace keyfan::burst
