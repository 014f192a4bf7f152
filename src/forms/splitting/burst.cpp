#include "forms/splitting/burst.hpp"

#include <algorithm>
#include <map>

#include "engine/engine.hpp"
#include "engine/events/announce.hpp"
#include "forms/splitting/keyspace.hpp"
#include "forms/splitting/split_form.hpp"
#include "forms/splitting/splitting.hpp"
#include "io/signal.hpp"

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

/// Null unless the key is split, by a lease that holds.
parts::Seen leased(Engine& engine, std::string_view key) {
  const parts::Lease* lease = engine.store().leases().find(key);
  return lease != nullptr && engine.store().leases().holds(*lease, engine.store().now()) ? lease->sighting
                                                                                         : nullptr;
}

/// Does the refreshes among the commands first, as one, and then the others together. A refresh counts only
/// if all before it have run on the key that it met.
io::Task<Served> refresh_first(Engine& engine, Calls calls, const LiveRule& rule, parts::Layout layout) {
  const auto is_refresh = [](const Call& call) { return !call.spec->kind; };
  std::vector<Call> refreshes;
  std::vector<Call> others;
  for (const Call& call : calls) (is_refresh(call) ? refreshes : others).push_back(call);
  const splitting::Frames early = co_await splitting::in_round(engine, keyspace::expire_together, refreshes);
  const auto is_unchanged = [&, key = calls[0].key()] {
    const parts::Seen seen = leased(engine, key);
    return seen && seen->descriptor->layout.id == layout.id ? seen : nullptr;
  };
  const parts::Seen seen = is_unchanged();
  const bool is_refreshed = early.size() == refreshes.size() && early.back() == resp::integer(1);
  Served rest;
  if (seen && is_refreshed) rest = co_await split_form(layout.kind).run_together(engine, others, rule, seen);

  Served served;
  bool counts = true;
  auto refresh = early.begin();
  auto other = rest.begin();
  for (const Call& call : calls) {
    if (is_refresh(call)) {
      if (refresh == early.end()) break;
      served.push_back(counts ? std::optional{*refresh} : std::nullopt);
      ++refresh;
    } else {
      if (other == rest.end()) break;
      counts = counts && other->has_value() && is_unchanged();
      served.push_back(std::move(*other++));
    }
  }
  co_return std::move(served);
}

io::Task<Served> serve_some(Engine& engine, Calls calls, const LiveRule& rule) {
  const std::string key{calls[0].key()};
  if (engine.store().leases().find(key) == nullptr || events::are_on(engine)) co_return Served{};
  const parts::Seen seen = co_await engine.store().lease(key);
  if (!seen->descriptor) co_return Served{};
  const SplitForm& form = split_form(seen->descriptor->layout.kind);
  const auto is_own = [&form](const Call& call) { return call.spec->kind == form.kind; };
  const auto is_refresh = [&](const Call& call) { return keyspace::is_refresh(engine, call, *seen); };
  const auto keeps_ttl = [&](const Call& call) {
    return is_refresh(call) || (is_own(call) && call.spec->access == Access::native);
  };
  const Calls mixed{calls.begin(), std::ranges::find_if_not(calls, keeps_ttl)};
  if (std::ranges::any_of(mixed, is_refresh) && !std::ranges::all_of(mixed, is_refresh))
    co_return co_await refresh_first(engine, mixed, rule, seen->descriptor->layout);
  if (is_own(calls[0])) {
    const Calls own{calls.begin(), std::ranges::find_if_not(calls, is_own)};
    co_return co_await form.run_together(engine, own, rule, seen);
  }
  const Calls expiries{calls.begin(), std::ranges::find_if_not(calls, keyspace::is_sound_expire)};
  if (expiries.empty()) co_return Served{};
  splitting::Frames replies = co_await splitting::in_round(engine, keyspace::expire_together, expiries);
  co_return Served(std::make_move_iterator(replies.begin()), std::make_move_iterator(replies.end()));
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
  if (call.spec->kind != kind) return keyspace::is_sound_expire(call);
  return call.spec->handler != nullptr && split_form(kind).may_run_together(call);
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
