#include "cache/extension.hpp"
#include "cache/touches.hpp"
#include "cache/wrappers.hpp"
#include "resp/framer.hpp"

namespace keyfan::cache {
namespace {

/// Gives the expiry that the key has at least; nothing if no extension is owed any more.
io::Task<std::optional<io::Instant>> extend_once(Engine& engine, Touches& touches, std::string key,
                                                 io::Instant due) {
  const parts::Seen seen = co_await engine.store().open(key);
  const bool can_extend = seen->type == "string" && seen->expires;
  const std::int64_t left = can_extend ? (*seen->expires - seen->now).count() : -1;
  const auto expiry = touches.fell_due(key, due, {left, seen->asked, engine.store().now()});
  if (expiry) co_await extend(engine, seen, *expiry);
  co_return expiry;
}

io::Task<> extend_when_due(Engine& engine, Touches& touches, std::string key,
                           std::optional<io::Instant> due) {
  while (due && touches.is_owed(key, *due)) {
    // In steps, so that tasks whose debts are gone do not pile up.
    const io::Duration step = std::min<io::Duration>(*due - engine.store().now(), std::chrono::seconds{1});
    if (step > io::Duration{}) {
      co_await io::sleep(engine.sender().clock(), step);
      continue;
    }
    const auto expiry = co_await io::attempt(extend_once(engine, touches, key, *due));
    due = touches.attempted(key, *due, expiry.value.value_or(std::nullopt), engine.store().now());
  }
  co_return {};
}

}  // namespace

/// The client waits for the check, so a TTL that is set after its reply is never taken for one set before.
Reply TouchReads::read_after_check(Engine& engine, Call call) const {
  const std::string key{call.key()};
  const Touches::Millis ttl = sliding_ttl(call.words).value_or(Touches::Millis{});
  const config::Rule* cache_rule = engine.rules()->cache_rule(key);
  const Touches::Millis every = cache_rule != nullptr ? cache_rule->touch_every.value_or(ttl) : ttl;

  const io::Instant asked = engine.store().now();
  std::vector<std::string> pttl{"PTTL", key};
  const resp::Frame left = co_await engine.execute(std::move(pttl));
  const io::Instant answered = engine.store().now();
  touches_.checked(key, {resp::to_integer(resp::payload(left)), asked, answered});

  const Touches::Verdict verdict = touches_.read(key, ttl, every, true, answered);
  if (verdict.due) engine.spawn(extend_when_due(engine, touches_, key, verdict.due));
  if (verdict.is_read) {
    const io::Bytes value = co_await cache_.read_one("GET", key, call.protocol);
    co_return resp::Frame{value.view()};
  }
  resp::Frame reply = co_await engine.execute(call);
  touches_.sent(key, ttl, !resp::is_error(reply));
  co_return std::move(reply);
}

bool TouchReads::respond(ClientRequest& request) const {
  const Call& call = request.call;
  const config::Rule* rule = request.plan.cache_rule;
  if (rule == nullptr || !rule->touch_every || call.keys.size() != 1 || !may_set_ttl(call.spec->name))
    return inner_.respond(request);
  Engine& engine = request.engine;
  const io::Instant now = engine.store().now();
  request.followed = now;
  const auto ttl = sliding_ttl(call.words);
  if (call.spec->name != "getex" || (!ttl && call.words.size() > 2)) return inner_.respond(request);

  const std::string_view key = call.key();
  if (ttl) {
    // The client's earlier writes must have been counted. On a key with copies they hold back the GET, and
    // this request then starts over; so its reads need not wait for each other.
    if (!traits_of(request.plan.rule).copies && !request.may_start(Footprint::cached_reads)) return false;
    Touches::Verdict verdict = touches_.read(key, *ttl, *rule->touch_every, false, now);
    if (!verdict.is_read) {
      if (!request.may_start(Footprint::alone)) return false;
      verdict = touches_.read(key, *ttl, *rule->touch_every, true, now);
    }
    if (verdict.must_check) {
      request.changes_nothing_cached = true;
      return request.run(Footprint::alone,
                         [this, &engine](Call own) { return read_after_check(engine, own); });
    }
    if (!verdict.is_read) return inner_.respond(request);
    if (verdict.due) engine.spawn(extend_when_due(engine, touches_, std::string{key}, verdict.due));
  }
  const std::array<std::string_view, 2> get{"GET", key};
  return request.serve_as(get);
}

}  // namespace keyfan::cache
