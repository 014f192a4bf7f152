#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "cache/key_watch.hpp"
#include "parts/layout.hpp"
#include "session/tracking/tracking.hpp"

namespace keyfan::cache {
class Tracker;
}

namespace keyfan::server::tracking {

using Clients = std::map<std::int64_t, Tracking*>;

/// Hears of every change under some prefixes, for one thread: for clients with BCAST, and for the parts of
/// split keys, which are too many to watch one by one.
class Broadcasts final : cache::KeyWatch::Listener {
 public:
  /// `part_changed` is given the id of each part that changes.
  Broadcasts(Worker& worker, const Clients& clients, std::function<void(parts::Id)> part_changed);
  ~Broadcasts();

  /// Each waits a while for all nodes to be heard, and says whether they are.
  io::Task<bool> hear_parts_of(std::uint32_t rule);
  io::Task<bool> hear_clients();
  [[nodiscard]] bool is_heard() const;

  void tick();

 private:
  void on_changed(std::string_view name) override;
  void on_all_changed() override;

  [[nodiscard]] std::vector<std::string> wanted_prefixes() const;
  void choose_prefixes();
  void announce(std::string_view name);
  /// For a bucket or a host, of which it is unknown which keys have changed.
  void announce_hidden(std::string_view name);
  io::Task<> announce_owner(parts::Id id);

  Worker& worker_;
  const Clients& clients_;
  std::function<void(parts::Id)> part_changed_;
  std::unique_ptr<cache::Tracker> tracker_;
  /// They change only when one is missing, since each change costs the clients their caches.
  std::vector<std::string> prefixes_;
  std::set<std::string> of_parts_;
  std::shared_ptr<const RuleSet> rules_;
  /// The key of each id; nothing while it is being looked up.
  std::map<parts::Id, std::optional<std::string>> owners_;
  bool was_heard_ = false;
};

}  // namespace keyfan::server::tracking
