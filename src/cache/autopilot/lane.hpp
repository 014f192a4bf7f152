#pragma once

#include "cache/autopilot/report.hpp"
#include "cache/changes.hpp"
#include "cache/key_watch.hpp"
#include "cache/reply_pool.hpp"
#include "engine/client_request.hpp"
#include "engine/events/classes.hpp"
#include "resp/request_parser.hpp"

namespace keyfan::cache::autopilot {

class Lane;

/// What one thread's lanes have in common.
struct Ground {
  /// Has the lane run its rounds, once the requests that have arrived together are all in it.
  void start_soon(Lane& lane);

  Engine& engine;
  io::Loop& loop;
  const Changes& writes;
  std::shared_ptr<ReplyPool> pool;
  KeyWatch watch;
  events::Classes event_classes{};
  io::Instant events_known_until{};
  std::vector<Lane*> due{};
};

/// One hot request. It is served in rounds, one at a time: a round takes all who are waiting, and only then
/// asks Redis, so nobody gets a reply from before their request.
class Lane {
 public:
  /// `call` may be any of the requests that it will serve.
  Lane(Ground& ground, const Call& call, std::uint64_t serial);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  virtual ~Lane() = default;

  /// Whether the call, which has its hash, is one of its own.
  [[nodiscard]] virtual bool serves(const ClientRequest& request) const = 0;
  /// As Responder::respond.
  virtual bool take(ClientRequest& request) = 0;
  [[nodiscard]] virtual std::string_view way() const = 0;
  /// It needs the thread's knowledge of keyspace events.
  [[nodiscard]] virtual bool is_counter() const { return false; }

  io::Task<> run_rounds();
  [[nodiscard]] bool is_busy() const { return is_busy_; }
  /// Its clients' pipelines mix it with other commands on its slot, and each change makes one wait.
  [[nodiscard]] bool is_in_the_way() const;
  /// Gives the account since the last call.
  Account settle();

  const std::string key;
  const std::string command;
  const cluster::Slot slot;

 protected:
  struct Waiter {
    Parked* request;
    std::int64_t amount;  ///< A counter's.
    io::Instant arrived;
  };

  bool enqueue(ClientRequest& request, std::int64_t amount = 0);
  /// Answers each waiter. Never fails.
  virtual io::Task<> run_round(std::vector<Waiter> waiters) = 0;
  void answer(const Waiter& waiter, io::Bytes reply);
  /// Runs a request on the key, under whatever rule that has by now. Never fails.
  io::Task<io::Bytes> execute(io::Bytes request, resp::Protocol protocol);
  [[nodiscard]] std::uint64_t own_way() const { return way_; }
  [[nodiscard]] bool has_waiters() const { return !waiting_.empty(); }

  Ground& ground_;
  Account account_;
  std::uint64_t stalls_ = 0;

 private:
  void give_up_on_late();

  std::uint64_t way_;
  std::vector<Waiter> waiting_;
  bool is_busy_ = false;
  bool has_met_outage_ = false;
};

/// A request's words, read as a call.
struct Parsed {
  /// False if they are no valid command of one key.
  bool read(const Commands& commands, std::string_view text, resp::Protocol protocol);

  resp::RequestParser::Parsed request;
  std::vector<cluster::KeyPosition> keys;
  Call call;
};

}  // namespace keyfan::cache::autopilot
