#pragma once

#include <bitset>
#include <mutex>
#include <unordered_map>

#include "cache/autopilot/detector.hpp"
#include "cache/autopilot/lane.hpp"

namespace keyfan::cache::autopilot {

/// Decides for one thread which requests get a lane, and for how long.
class Autopilot {
 public:
  struct Report {
    Account total;  ///< Since the start.
    std::vector<Absorbed> lately;
  };

  Autopilot(Engine& engine, io::Loop& loop, const config::ClusterSettings& cluster, const Changes& writes,
            std::shared_ptr<ReplyPool> pool);

  /// `only_hot` works either way.
  void enable(bool is_on) { is_on_ = is_on; }

  /// For each request that has its reply.
  void note(std::string_view request, resp::Protocol protocol, std::size_t reply_size) {
    if (is_on_ && detector_.picks(reply_size)) [[unlikely]]
      look_at(request, protocol, reply_size);
  }
  [[nodiscard]] bool has_one_in(cluster::Slot slot) const {
    return !lanes_.empty() && slots_[cluster::number_of(slot)];
  }
  /// Null if the request is to go its usual way.
  Lane* lane_for(const ClientRequest& request);

  /// From any thread.
  [[nodiscard]] Report report() const {
    const std::scoped_lock lock{mutex_};
    return report_;
  }

 private:
  struct Entry {
    std::unique_ptr<Lane> lane;
    io::Instant since;  ///< Of its account.
    bool is_closed = false;
  };
  /// A request that did not pay, and is left alone for twice as long each time.
  struct Rest {
    std::uint64_t hash = 0;
    io::Instant until;
    unsigned failures = 0;
  };

  void look_at(std::string_view request, resp::Protocol protocol, std::size_t reply_size);
  [[nodiscard]] bool may_take(const Call& call, const Plan& plan) const;
  void take_up(std::uint64_t hash, const Call& call, std::string_view request);
  void close(std::uint64_t hash, Entry& entry, bool has_failed);
  void start_period();
  void end_period();
  io::Task<> learn_events();

  bool is_on_ = false;
  Detector detector_;
  std::unordered_map<std::uint64_t, Entry> lanes_;
  std::bitset<cluster::slot_count> slots_;
  std::array<Rest, 4096> rests_;
  Ground ground_;
  Parsed parsed_;
  std::uint64_t serial_ = 0;
  bool has_period_ = false;
  bool is_learning_events_ = false;
  io::Instant next_question_;
  cluster::Timers timers_;
  mutable std::mutex mutex_;
  Report report_;
};

}  // namespace keyfan::cache::autopilot
