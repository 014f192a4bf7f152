#pragma once

#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/changes.hpp"
#include "cache/key_watch.hpp"
#include "cache/tracking_line.hpp"
#include "cluster/router.hpp"
#include "cluster/timers.hpp"
#include "io/scope.hpp"
#include "rules/rule_set.hpp"

namespace keyfan::cache {

/// What every name that holds data of a cached key starts with: one of these, none of which starts with
/// another.
std::vector<std::string> prefixes_to_track(const RuleSet& rules);
/// Likewise for the keys that start with one of `names`.
std::vector<std::string> prefixes_holding(const RuleSet& rules, std::vector<std::string> names);
/// Without those that start with another.
std::vector<std::string> shortest(std::vector<std::string> prefixes);

/// Hears from every primary which cached keys have changed, whoever wrote them. A proxy has one, which opens
/// no connection while no rule has a cache.
class Tracker final : TrackingLine::Listener {
 public:
  /// With a listener, that hears of each change, and `changes` of none.
  Tracker(io::Loop& loop, const config::ClusterSettings& settings, KeyWatch::Listener* listener = nullptr)
      : loop_(loop), settings_(settings), listener_(listener), timers_(loop) {}

  /// Whatever was cached under other rules counts as changed.
  void follow(std::shared_ptr<const RuleSet> rules);
  /// For one with a listener, in place of `follow`. No prefix may start with another.
  void track(std::vector<std::string> prefixes);
  /// Whether it is worth waiting a moment for the first nodes to be tracked.
  [[nodiscard]] bool is_starting() const;

  // The rest is for any thread. Take a key's count first, and then ask whether its nodes are heard.

  /// A change to a part counts for the text of its id.
  [[nodiscard]] const Changes& changes() const { return changes_; }
  [[nodiscard]] bool follows(const RuleSet* rules) const { return followed_.load() == rules; }
  [[nodiscard]] bool hears(cluster::Slot slot, io::Instant now) const {
    if (!is_in_use_.load(std::memory_order_relaxed)) is_in_use_.store(true, std::memory_order_relaxed);
    return now < heard_until_[owners_[cluster::number_of(slot)].load()].load();
  }
  [[nodiscard]] bool hears_all(io::Instant now) const { return now < all_heard_until_.load(); }

 private:
  void on_changed(std::string_view name) override;
  void on_all_changed() override { listener_ != nullptr ? listener_->on_all_changed() : changes_.note_all(); }
  void on_heard(const TrackingLine& line) override;

  void tick();
  void take_map();
  void keep_lines();
  void distrust_all();
  io::Task<> find_newcomers();

  io::Loop& loop_;
  const config::ClusterSettings& settings_;
  KeyWatch::Listener* listener_;
  std::shared_ptr<const RuleSet> rules_;
  std::vector<std::string> prefixes_;
  std::optional<cluster::Router> router_;
  cluster::Topology map_;
  /// Primaries that the map lacks, as of the last two looks. They take keys before any map shows them.
  std::array<std::vector<config::Address>, 2> newcomers_;
  std::list<TrackingLine> lines_;
  io::Instant started_;
  io::Instant next_look_;
  std::size_t looks_ = 0;
  unsigned quiet_ticks_ = 0;
  cluster::Timers timers_;
  io::Scope errands_;

  Changes changes_;
  std::atomic<const RuleSet*> followed_ = nullptr;
  /// One more than the owner's place in the map; 0 is never heard.
  std::array<std::atomic<std::uint16_t>, cluster::slot_count> owners_{};
  std::array<std::atomic<io::Instant>, cluster::slot_count + 1> heard_until_{};
  std::atomic<io::Instant> all_heard_until_;
  mutable std::atomic<bool> is_in_use_ = false;  ///< Since the last tick.
};

}  // namespace keyfan::cache
