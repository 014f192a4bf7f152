#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "cluster/topology.hpp"
#include "engine/engine.hpp"
#include "parts/janitor.hpp"
#include "support/redis.hpp"

/// Keyfan's processes on one real Redis, with the network and time in the test's hands.
namespace keyfan::test::simulation {

/// The key that a world's rule matches, as it does those that add a colon and more.
inline const std::string the_key = "sim:key";

/// What happens to one request, or to the process that sends it.
struct Fate {
  enum class Kind : std::uint8_t {
    none,
    refused,       ///< It is not sent, and gets TRYAGAIN.
    lost,          ///< It times out and never runs.
    late,          ///< It runs after `delay`, and times out whether or not it has run by then.
    stall_before,  ///< The process stops for `delay` before it sends the request.
    stall_after,
    die_before,
    die_after,
  };
  Kind kind = Kind::none;
  io::Duration delay{};
};

class World;

/// One process: a proxy, a mover or a janitor, by what it is given to do.
class Actor final : public cluster::Sender, public io::Clock {
 public:
  Actor(World& world, std::string name);

  void submit(cluster::Request& request) override;
  [[nodiscard]] const cluster::Topology& topology() const override;
  [[nodiscard]] io::Clock& clock() const override { return clock_; }
  [[nodiscard]] io::Duration timeout() const override { return 2s; }
  [[nodiscard]] io::Instant now() const override;
  void after(io::Duration delay, std::function<void()> action) override;

  /// Serves a client's command as a session does: by its shortcut if it has one, or else the long way.
  io::Task<resp::Value> serve(Command words);
  /// Serves it, and runs the world until it is answered. Null if the actor dies first.
  template <class... Words>
  resp::Value operator()(const Words&... words) {
    return answer(command(words...));
  }
  /// Splits the key if it is big.
  io::Task<> judge();
  [[nodiscard]] bool is_dead() const { return dead_; }

  /// Asked about each request. A script appears by its text.
  std::function<Fate(const Command&)> fate;
  std::function<void()> on_sample;
  std::function<void()> on_death;

 private:
  resp::Value answer(Command words);
  void reply_after(io::Duration delay, cluster::Request& request, std::string reply);

  World& world_;
  io::Clock& clock_ = *this;
  std::string name_;
  io::Instant stalled_until_;
  bool dead_ = false;
  parts::Recalls recalls_;

 public:
  Engine engine;
  parts::Janitor janitor;
};

/// Delivers one request or timer at a time, in an order that depends on the seed alone. Any request may
/// overtake any other, as on a cluster.
///
/// Time is virtual, and starts far in Redis's future: scripts get it in place of TIME, and the world itself
/// expires the key, tickets and marks. So commands must give deadlines as absolute times. With TRACE set, it
/// prints each request.
class World {
 public:
  /// Empties the server.
  World(Redis& redis, config::Rule rule, std::uint64_t seed);

  /// It lasts as long as the world, dead or alive.
  Actor& add(std::string name);
  /// One that only moves split keys, and so does without the table of commands, which is slow to take in.
  Actor& add_mover(std::string name) { return actors_.emplace_back(*this, std::move(name)); }

  /// Runs until the task has ended. It fails if nothing is left to happen before that.
  io::Result<io::Done> run(io::Task<> task);
  /// False if nothing was left to happen before the condition came true.
  bool run_until(const std::function<bool()>& condition);
  void run_for(io::Duration time);
  /// Runs until nothing is left to happen.
  void drain();
  /// Gives a new janitor the passes and the time to remove all that no key names; with `scan`, also what is
  /// in no index.
  void clean_up(bool scan);

  [[nodiscard]] io::Instant now() const { return now_; }
  /// A moment as Redis's clock shows it, in milliseconds.
  static std::int64_t millis_at(io::Instant moment);
  [[nodiscard]] const LiveRule& rule() const { return rules_->all()[0]; }

  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  io::Duration up_to(io::Duration most) { return io::Duration{1 + below(most.count())}; }

 private:
  friend class Actor;

  void at(io::Instant moment, std::function<void()> action) { events_.emplace(moment, std::move(action)); }
  io::Duration latency() { return up_to(below(10) == 0 ? 10ms : 1ms); }
  std::vector<Command> read_request(const cluster::Request& request) const;
  std::string deliver(const std::string& sender, std::vector<Command> commands);
  void use_virtual_time(Command& script);
  /// Has a name of the lock protocol, if it has just got a TTL, expire by virtual time.
  void adopt_ttl(const std::string& name);
  void expire();

  Client redis_;
  std::mt19937_64 random_;
  io::Instant now_{1h};
  std::int64_t expires_ = -1;
  std::map<std::string, io::Instant> deadlines_;
  cluster::Topology topology_;
  std::shared_ptr<const RuleSet> rules_;
  std::map<std::string, std::string> script_texts_;  ///< By SHA.
  std::map<std::string, std::string> stand_ins_;     ///< The SHA of each text's form with virtual time.
  std::list<Actor> actors_;
  io::Scope tasks_;
  std::multimap<io::Instant, std::function<void()>> events_;
};

}  // namespace keyfan::test::simulation
