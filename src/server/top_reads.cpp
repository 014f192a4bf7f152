#include "hot/top/boards.hpp"
#include "io/tab.hpp"
#include "server/dispatch.hpp"
#include "server/session.hpp"
#include "server/worker.hpp"

// Reads served from views, for rules with `top`.
namespace keyfan::server {
namespace {

using hot::top::Boards;
using hot::top::View;

/// A read may wait for a look that began too early, make its own, and find that it left too few members.
constexpr int most_turns = 6;

std::optional<Boards::Read> read_of(Worker& worker, const Call& call, const config::Rule* keeper) {
  if (keeper == nullptr || !keeper->top) return std::nullopt;
  const auto query = hot::top::Query::parse(call.info->name, call.words, keeper->top->size);
  if (!query) return std::nullopt;
  return Boards::Read{call.key(), *keeper->top, *query, call.protocol, worker.loop().now()};
}

io::Task<> make_look(Worker& worker, Boards::Read read, View::Look look) {
  const std::string key{read.key};
  std::vector<Reply> asked;
  if (look.members.empty()) {
    const char* range = read.query.end == hot::top::End::high ? "ZREVRANGE" : "ZRANGE";
    asked.push_back(worker.engine().execute({range, key, "0", std::to_string(look.count - 1), "WITHSCORES"}));
    asked.push_back(worker.engine().execute({"PTTL", key}));
  } else {
    look.members.insert(look.members.begin(), {"ZMSCORE", key});
    asked.push_back(worker.engine().execute(std::move(look.members)));
  }
  std::vector<resp::Frame> replies = co_await io::all(std::move(asked));
  replies.resize(2);
  worker.shared().top->end_look(read, replies[0], replies[1]);
  co_return {};
}

struct Park : std::suspend_always {
  void await_suspend(std::coroutine_handle<> self) const { *parked = io::Sleeper{self}; }
  io::Sleeper* parked;
};

Reply read_after_looks(Session& session, Call call) {
  Worker& worker = session.worker();
  const auto read = read_of(worker, call, worker.engine().rules()->keeper(call.key()));
  io::Sleeper parked;
  // The loop runs what is posted only once this coroutine has suspended.
  const std::function<void()> wake = [&loop = worker.loop(), &parked] { loop.post([&parked] { parked(); }); };
  for (int turn = 0; read && turn < most_turns; ++turn) {
    Boards::Outcome outcome = worker.shared().top->read(*read, wake);
    if (outcome.verdict == View::Verdict::answered) co_return std::move(outcome.reply);
    if (outcome.verdict == View::Verdict::too_deep) break;
    if (outcome.look) {
      co_await make_look(worker, *read, std::move(*outcome.look));
    } else {
      Park park{{}, &parked};
      co_await park;
    }
  }
  co_return co_await worker.engine().execute(call);
}

}  // namespace

std::optional<bool> Dispatch::from_top(const config::Rule& keeper, Claim claim) {
  if (!call_.info->read_only) {
    if (hot::top::may_have_known_effect(call_.info->name)) followed_ = worker_.loop().now();
    return std::nullopt;
  }
  const auto read = read_of(worker_, call_, &keeper);
  if (!read) return std::nullopt;
  const Boards::Outcome outcome = worker_.shared().top->read(*read);
  if (outcome.verdict == View::Verdict::too_deep) return std::nullopt;
  if (outcome.verdict != View::Verdict::answered) return as_kept(run_alone(claim, read_after_looks));
  claim.way = Claim::kept_reads;
  return as_kept(session_.pipeline_.admits(claim) && answer(outcome.reply));
}

}  // namespace keyfan::server
