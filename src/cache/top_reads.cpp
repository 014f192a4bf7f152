#include "cache/top/boards.hpp"
#include "cache/wrappers.hpp"
#include "io/fan_out.hpp"

namespace keyfan::cache {
namespace {

using top::Boards;
using top::View;

/// A read may wait for a look that began too early, make its own, and find that it left too few members.
constexpr int most_turns = 6;

std::optional<Boards::Read> read_of(const Call& call, const config::Rule* cache_rule, io::Instant now) {
  if (cache_rule == nullptr || !cache_rule->top) return std::nullopt;
  const auto query = top::Query::parse(call.spec->name, call.words, cache_rule->top->size);
  if (!query) return std::nullopt;
  return Boards::Read{call.key(), *cache_rule->top, *query, call.protocol, now};
}

io::Task<> make_look(Engine& engine, Boards& boards, Boards::Read read, View::Look look) {
  const std::string key{read.key};
  std::vector<Reply> asked;
  if (look.members.empty()) {
    const char* range = read.query.end == top::End::high ? "ZREVRANGE" : "ZRANGE";
    asked.push_back(engine.execute({range, key, "0", std::to_string(look.count - 1), "WITHSCORES"}));
    asked.push_back(engine.execute({"PTTL", key}));
  } else {
    look.members.insert(look.members.begin(), {"ZMSCORE", key});
    asked.push_back(engine.execute(std::move(look.members)));
  }
  std::vector<resp::Frame> replies = co_await io::all(std::move(asked));
  replies.resize(2);
  boards.end_look(read, replies[0], replies[1]);
  co_return {};
}

struct Park : std::suspend_always {
  void await_suspend(std::coroutine_handle<> self) const { *parked = io::Sleeper{self}; }
  io::Sleeper* parked;
};

}  // namespace

Reply TopReads::read_after_looks(Engine& engine, Call call) const {
  const auto read = read_of(call, engine.rules()->cache_rule(call.key()), loop_.now());
  io::Sleeper parked;
  // The loop runs what is posted only once this coroutine has suspended.
  const std::function<void()> wake = [this, &parked] { loop_.post([&parked] { parked(); }); };
  for (int turn = 0; read && turn < most_turns; ++turn) {
    Boards::Outcome outcome = boards_.read(*read, wake);
    if (outcome.verdict == View::Verdict::answered) co_return std::move(outcome.reply);
    if (outcome.verdict == View::Verdict::too_deep) break;
    if (outcome.look) {
      co_await make_look(engine, boards_, *read, std::move(*outcome.look));
    } else {
      Park park{{}, &parked};
      co_await park;
    }
  }
  co_return co_await engine.execute(call);
}

bool TopReads::respond(ClientRequest& request) const {
  const Call& call = request.call;
  const config::Rule* rule = request.plan.cache_rule;
  if (rule == nullptr || !rule->top || call.keys.size() != 1) return inner_.respond(request);
  if (!call.spec->read_only) {
    if (top::may_have_known_effect(call.spec->name)) request.followed = loop_.now();
    return inner_.respond(request);
  }
  const auto read = read_of(call, rule, loop_.now());
  const Boards::Outcome outcome = read ? boards_.read(*read) : Boards::Outcome{};
  if (outcome.verdict == View::Verdict::too_deep) return inner_.respond(request);
  request.is_cached_read = true;
  if (outcome.verdict == View::Verdict::answered)
    return request.may_start(Footprint::cached_reads) && request.answer(io::Bytes::copy(outcome.reply));
  return request.run(Footprint::alone,
                     [this, &engine = request.engine](Call own) { return read_after_looks(engine, own); });
}

}  // namespace keyfan::cache
