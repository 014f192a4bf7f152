#pragma once

#include "cache/autopilot/autopilot.hpp"
#include "cache/cache.hpp"
#include "io/loop.hpp"

// What serves reads from the proxy's memory. Each passes on what it cannot serve to the responder that it
// wraps.
namespace keyfan::cache {

namespace top {
class Boards;
}
class Touches;

/// The autopilot, and `only_hot`.
class AbsorbedRequests final : public Responder {
 public:
  AbsorbedRequests(const Responder& inner, autopilot::Autopilot& autopilot)
      : inner_(inner), autopilot_(autopilot) {}
  bool respond(ClientRequest& request) const override {
    autopilot::Lane* lane = autopilot_.lane_for(request);
    return lane != nullptr ? lane->take(request) : inner_.respond(request);
  }

 private:
  const Responder& inner_;
  autopilot::Autopilot& autopilot_;
};

/// `cache`: replies that are kept whole.
class CachedReads final : public Responder {
 public:
  CachedReads(const Responder& inner, Cache& cache) : inner_(inner), cache_(cache) {}
  bool respond(ClientRequest& request) const override;

 private:
  bool respond_to_several(ClientRequest& request) const;

  const Responder& inner_;
  Cache& cache_;
};

/// `top`: ranges at either end of a sorted set, from views that writes patch.
class TopReads final : public Responder {
 public:
  TopReads(const Responder& inner, io::Loop& loop, top::Boards& boards)
      : inner_(inner), loop_(loop), boards_(boards) {}
  bool respond(ClientRequest& request) const override;

 private:
  Reply read_after_looks(Engine& engine, Call call) const;

  const Responder& inner_;
  io::Loop& loop_;
  top::Boards& boards_;
};

/// `touch_every`: GETEX as a read, with its TTL extended only now and then.
class TouchReads final : public Responder {
 public:
  TouchReads(const Responder& inner, Cache& cache, Touches& touches)
      : inner_(inner), cache_(cache), touches_(touches) {}
  bool respond(ClientRequest& request) const override;

 private:
  Reply read_after_check(Engine& engine, Call call) const;

  const Responder& inner_;
  Cache& cache_;
  Touches& touches_;
};

/// One thread's wrappers, each around the one before.
struct Wrappers {
  Wrappers(Engine& engine, io::Loop& loop, const config::ClusterSettings& cluster, Witnesses witnesses,
           const std::shared_ptr<ReplyPool>& pool, top::Boards& boards, Touches& touches)
      : cache(engine, witnesses, pool),
        autopilot(engine, loop, cluster, witnesses.writes, pool),
        absorbed_requests(as_planned(), autopilot),
        cached_reads(absorbed_requests, cache),
        top_reads(cached_reads, loop, boards),
        outermost(top_reads, cache, touches),
        timers(loop) {
    keep_trimming();
  }

  void keep_trimming() {
    cache.trim();
    timers.after(std::chrono::seconds{1}, [this] { keep_trimming(); });
  }

  Cache cache;
  autopilot::Autopilot autopilot;
  AbsorbedRequests absorbed_requests;
  CachedReads cached_reads;
  TopReads top_reads;
  TouchReads outermost;
  cluster::Timers timers;
};

}  // namespace keyfan::cache
