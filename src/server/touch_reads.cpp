#include "hot/touches.hpp"
#include "resp/framer.hpp"
#include "server/dispatch.hpp"
#include "server/session.hpp"
#include "server/worker.hpp"

// GETEX as a read, for rules with `touch_every`.
namespace keyfan::server {
namespace {

using hot::Touches;

io::Task<Touches::Sighting> ask_ttl(Worker& worker, std::string key) {
  const io::Instant asked = worker.loop().now();
  std::vector<std::string> words{"PTTL", key};
  const resp::Frame reply = co_await worker.engine().execute(std::move(words));
  co_return Touches::Sighting{resp::to_integer(resp::payload(reply)), asked, worker.loop().now()};
}

io::Task<> set_ttl(Worker& worker, std::string key, Touches::Millis ttl, bool only_longer) {
  std::vector<std::string> words{"PEXPIRE", key, std::to_string(ttl.count())};
  if (only_longer) words.emplace_back("GT");
  const resp::Frame reply = co_await worker.engine().execute(std::move(words));
  if (resp::is_error(reply)) worker.shared().touches->forget(key);
  co_return {};
}

io::Task<> check_ttl(Worker& worker, std::string key) {
  const Touches::Sighting seen = co_await ask_ttl(worker, key);
  if (const auto ttl = worker.shared().touches->checked(key, seen))
    co_await set_ttl(worker, key, *ttl, false);
  co_return {};
}

io::Task<> extend_when_due(Worker& worker, std::string key, io::Instant due) {
  Touches& touches = *worker.shared().touches;
  // In steps, so that tasks whose debts are gone do not pile up.
  while (worker.loop().now() < due) {
    const io::Duration step = std::min<io::Duration>(due - worker.loop().now(), std::chrono::seconds{1});
    co_await io::sleep(worker.loop(), step);
    if (!touches.is_owed(key, due)) co_return {};
  }
  const Touches::Sighting seen = co_await ask_ttl(worker, key);
  if (const auto ttl = touches.fell_due(key, due, seen)) co_await set_ttl(worker, key, *ttl, true);
  co_return {};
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
    if (!verdict.is_read) {
      followed_ = now;
      return std::nullopt;
    }
    if (verdict.must_check) worker_.spawn(check_ttl(worker_, std::string{key}));
    if (verdict.due) worker_.spawn(extend_when_due(worker_, std::string{key}, *verdict.due));
  }
  const std::array<std::string_view, 2> get{"GET", key};
  io::Bytes request = resp::request(get);
  resp::RequestParser{}.parse(request.view(), worker_.scratch().request);
  return Dispatch{session_, std::move(request), nullptr}.run();
}

}  // namespace keyfan::server
