#include "session/commands/common.hpp"

#include "io/fan_out.hpp"
#include "io/sha1.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

Tally visit_own(Worker& worker, const Visitor& visit) {
  Tally tally;
  const auto& sessions = worker.sessions();
  for (auto next = sessions.begin(); next != sessions.end();) {
    const std::int64_t id = next->first;
    if (!next->second->is_gone()) visit(*next->second, tally);
    next = sessions.upper_bound(id);
  }
  return tally;
}

/// Even the asking thread is posted to, so that no session is visited from inside one of its own calls.
class Round : public std::suspend_always {
 public:
  Round(Worker& home, const Visitor& visit) : home_(home), visit_(visit) {}

  void await_suspend(std::coroutine_handle<> waiting) {
    waiting_ = io::Sleeper{waiting};
    const std::vector<Worker*> workers = home_.shared().workers();
    missing_ = workers.size();
    for (Worker* worker : workers) {
      worker->loop().post(
          [this, worker] { home_.loop().post([this, tally = visit_own(*worker, visit_)] { add(tally); }); });
    }
  }

  Tally total;

 private:
  void add(const Tally& tally) {
    total.count += tally.count;
    total.blocked += tally.blocked;
    total.subscribed += tally.subscribed;
    total.tracking += tally.tracking;
    total.lines += tally.lines;
    if (--missing_ == 0) waiting_();
  }

  Worker& home_;
  const Visitor& visit_;
  io::Sleeper waiting_;
  std::size_t missing_ = 0;
};

}  // namespace

io::Task<Tally> visit_clients(Worker& home, Visitor visit) {
  Round round{home, visit};
  co_await round;
  co_return std::move(round.total);
}

bool is_waiting(const Session& session) {
  return session.is_blocked() || session.client.wait == Client::Wait::waiting;
}

std::string id_for(std::string_view text) { return io::sha1_hex(text); }

std::string_view mode_name(const Session& session) {
  return session.worker().shared().settings.mode == config::Mode::cluster ? "cluster" : "standalone";
}

}  // namespace keyfan::server
