#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/redis.hpp"

namespace keyfan::test {

struct ClusterOptions {
  std::size_t primaries = 3;
  std::size_t replicas_each = 0;
  /// Command-line words for every node: {"--cluster-node-timeout", "1000"}.
  std::vector<std::string> options = {};
};

/// A slot on its way from one primary to another. The steps go in the order in which they are declared.
struct SlotMove {
  int slot;
  Redis& source;
  Redis& target;

  /// Marks the slot as importing and migrating; the source now answers ASK for keys that it lacks.
  void begin();
  void move_key(std::string_view key);
  void move_all_keys();
  /// Moves the keys that are left and hands the slot over; the source now answers MOVED.
  void finish();
};

/// A real Redis Cluster on free loopback ports, with the slots in equal contiguous ranges. Forming one takes
/// a little over 2 s, as Redis accepts no write earlier. The helpers are for one thread at a time; they skip
/// killed nodes and wait for frozen ones.
class Cluster {
 public:
  explicit Cluster(const ClusterOptions& options = {});

  /// The first primaries in slot order, then their replicas in the same order.
  Redis& node(std::size_t index) { return *nodes_.at(index); }
  std::size_t size() const { return nodes_.size(); }
  /// The running nodes that are primaries now.
  std::vector<Redis*> primaries();
  /// The first primaries' addresses, as a YAML list.
  std::string seeds() const;

  int slot_of(std::string_view key);
  /// The primary that claims the slot now.
  Redis& slot_owner(int slot);
  Redis& owner(std::string_view key) { return slot_owner(slot_of(key)); }
  /// Some primary other than `node`.
  Redis& other_than(const Redis& node);
  /// A running replica of `primary`.
  Redis& replica_of(const Redis& primary);
  /// `prefix` and a number, chosen so that `node` owns the key.
  std::string key_on(const Redis& node, std::string_view prefix = "key:");

  /// Runs a command on the owner of `key`, past any proxy: `cluster.direct("TYPE", "k")`.
  template <typename... Words>
  Reply direct(std::string_view name, std::string_view key, const Words&... rest) {
    return owner(key)(name, key, rest...);
  }
  /// Runs a command on every primary; an error reply throws.
  template <typename... Words>
  void on_primaries(const Words&... words) {
    for (Redis* primary : primaries()) primary->must(words...);
  }

  /// The names on all primaries that match a glob, keyfan's own included, sorted.
  std::vector<std::string> keys(std::string_view pattern = "*");
  /// `Redis::stat` and `Redis::calls`, summed over the primaries.
  std::int64_t stat(const std::string& field);
  std::int64_t calls(const std::string& lower_case_name);

  /// Begins a migration, and leaves the other steps to the caller.
  SlotMove begin_move(int slot, Redis& target);
  /// A whole migration; returns once every node knows the new owner.
  void move_slot(int slot, Redis& target);

  /// Waits until all running nodes report a healthy cluster and the same slot map.
  void wait_until_settled();

 private:
  std::vector<Redis*> running();
  void introduce(Redis& node);
  void attach_replicas();

  std::size_t first_primaries_;
  std::vector<std::unique_ptr<Redis>> nodes_;
  std::vector<Port> bus_ports_;
};

}  // namespace keyfan::test
