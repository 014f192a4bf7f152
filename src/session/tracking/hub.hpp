#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "cache/key_watch.hpp"
#include "session/tracking/broadcasts.hpp"

namespace keyfan::server::tracking {

/// Which of one thread's clients keep which keys, and what the nodes must watch for that: a key's own name,
/// its bucket or host, and the parts that it is split into. Keys are in stored names.
class Hub final : cache::KeyWatch::Listener {
 public:
  /// The worker's, made on first use.
  static Hub& of(Worker& worker);
  explicit Hub(Worker& worker);

  void add(Tracking& client);
  void remove(Tracking& client);

  /// Whether the key is yet to be watched. With `may_ask`, it asks the nodes for what is missing. Then the
  /// session of `waiter`, if there is one, is advanced.
  bool prepare(const std::string& key, bool may_ask, const Tracking* waiter);
  /// False if the key is not watched.
  bool add_reader(const std::string& key, Tracking& client);
  /// False if it was none.
  bool remove_reader(const std::string& key, const Tracking& client);

  Broadcasts& broadcasts() { return broadcasts_; }

 private:
  /// A stored name, or the id of a key's parts.
  struct Witness {
    enum class Stage : std::uint8_t { asking, opening, spoilt, watched };

    Stage stage = Stage::asking;
    std::optional<parts::Id> parts;
    std::set<std::string> keys;
    std::set<std::int64_t> waiters;
  };

  void on_changed(std::string_view name) override;
  void on_all_changed() override;

  [[nodiscard]] std::vector<std::string> names_holding(const std::string& key) const;
  io::Task<> watch(std::string name);
  /// False if the name's parts, if it has any, cannot be watched.
  io::Task<bool> watch_parts(std::string name);
  void tick();

  Worker& worker_;
  Clients clients_;
  std::unordered_map<std::string, std::set<std::int64_t>> readers_;
  std::unordered_map<std::string, Witness> witnesses_;
  std::shared_ptr<const RuleSet> rules_;
  cache::KeyWatch watch_;
  Broadcasts broadcasts_;
  std::size_t departed_reads_ = 0;
  bool is_ticking_ = false;
  cluster::Timers timers_;
};

}  // namespace keyfan::server::tracking
