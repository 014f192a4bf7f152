#include "hot/cache.hpp"
#include "hot/extension.hpp"
#include "hot/touches.hpp"
#include "resp/framer.hpp"
#include "server/dispatch.hpp"
#include "server/session.hpp"
#include "server/worker.hpp"

// GETEX as a read, for rules with `touch_every`.
namespace keyfan::server {
namespace {

using hot::Touches;

/// Gives the expiry that the key has at least; nothing if no extension is owed any more.
io::Task<std::optional<io::Instant>> extend_once(Worker& worker, std::string key, io::Instant due) {
  const parts::Seen seen = co_await worker.engine().store().open(key);
  const bool can_extend = seen->type == "string" && seen->expires;
  const std::int64_t left = can_extend ? (*seen->expires - seen->now).count() : -1;
  const auto expiry = worker.shared().touches->fell_due(key, due, {left, seen->asked, worker.loop().now()});
  if (expiry) co_await hot::extend(worker.engine(), seen, *expiry);
  co_return expiry;
}

io::Task<> extend_when_due(Worker& worker, std::string key, std::optional<io::Instant> due) {
  Touches& touches = *worker.shared().touches;
  while (due && touches.is_owed(key, *due)) {
    // In steps, so that tasks whose debts are gone do not pile up.
    const io::Duration step = std::min<io::Duration>(*due - worker.loop().now(), std::chrono::seconds{1});
    if (step > io::Duration{}) {
      co_await io::sleep(worker.loop(), step);
      continue;
    }
    const auto expiry = co_await io::attempt(extend_once(worker, key, *due));
    due = touches.attempted(key, *due, expiry.value.value_or(std::nullopt), worker.loop().now());
  }
  co_return {};
}

/// The client waits for the check, so a TTL that is set after its reply is never taken for one set before.
Reply read_after_check(Session& session, Call call) {
  Worker& worker = session.worker();
  Touches& touches = *worker.shared().touches;
  const std::string key{call.key()};
  const Touches::Millis ttl = hot::sliding_ttl(call.words).value_or(Touches::Millis{});
  const config::Rule* keeper = worker.engine().rules()->keeper(key);
  const Touches::Millis every = keeper != nullptr ? keeper->touch_every.value_or(ttl) : ttl;

  const io::Instant asked = worker.loop().now();
  std::vector<std::string> pttl{"PTTL", key};
  const resp::Frame left = co_await worker.engine().execute(std::move(pttl));
  const io::Instant answered = worker.loop().now();
  touches.checked(key, {resp::to_integer(resp::payload(left)), asked, answered});

  const Touches::Verdict verdict = touches.read(key, ttl, every, true, answered);
  if (verdict.due) worker.spawn(extend_when_due(worker, key, verdict.due));
  if (verdict.is_read) {
    const io::Bytes value = co_await worker.cache->read_one("GET", key, call.protocol);
    co_return resp::Frame{value.view()};
  }
  resp::Frame reply = co_await worker.engine().execute(call);
  session.client.note_write(nullptr);
  touches.sent(key, ttl, !resp::is_error(reply));
  co_return std::move(reply);
}

}  // namespace

std::optional<bool> Dispatch::touch(const config::Rule& keeper, Claim claim) {
  const auto ttl = hot::sliding_ttl(call_.words);
  if (!keeper.touch_every || (!ttl && call_.words.size() > 2) || !worker_.engine().refusal(call_).empty())
    return std::nullopt;
  const std::string_view key = call_.key();
  if (ttl) {
    // The client's earlier writes must have been counted. On a replicated key they hold back the GET, and
    // this request then starts over; so its reads need not wait for each other.
    const parts::LiveRule* rule = rule_for(key);
    Pipeline& pipeline = session_.pipeline_;
    claim.way = Claim::kept_reads;
    if ((rule == nullptr || rule->strategy != config::Strategy::replicated) && !pipeline.admits(claim))
      return false;

    Touches& touches = *worker_.shared().touches;
    const io::Instant now = worker_.loop().now();
    Touches::Verdict verdict = touches.read(key, *ttl, *keeper.touch_every, false, now);
    if (!verdict.is_read) {
      claim.way = Claim::alone;
      if (!pipeline.admits(claim)) return false;
      verdict = touches.read(key, *ttl, *keeper.touch_every, true, now);
    }
    if (verdict.must_check) return run_alone(claim, read_after_check);
    if (!verdict.is_read) return std::nullopt;
    if (verdict.due) worker_.spawn(extend_when_due(worker_, std::string{key}, verdict.due));
  }
  const std::array<std::string_view, 2> get{"GET", key};
  io::Bytes request = resp::request(get);
  resp::RequestParser{}.parse(request.view(), worker_.scratch().request);
  return Dispatch{session_, std::move(request), nullptr}.run();
}

}  // namespace keyfan::server
