#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/command.hpp"
#include "cluster/topology.hpp"
#include "insight/advice/census.hpp"

namespace keyfan::advice {

/// The command that gives the length of a key of this type; empty for a module's.
std::string_view length_command(std::string_view type);

/// Asks about keys, only with reads whose cost does not grow with a key's size.
class Probe {
 public:
  /// Asks each key's primary.
  explicit Probe(cluster::Sender& sender) : sender_(sender) {}
  Probe(cluster::Sender& sender, config::Address node, bool is_replica)
      : sender_(sender), node_(std::move(node)), is_replica_(is_replica) {}

  /// The type of each key; `none` if it has gone, and empty if it could not be read.
  [[nodiscard]] io::Task<std::vector<std::string>> types(std::vector<std::string> names) const;
  /// Enough of each key to tell whether it is big, and whether it is tiny if `census` would sample it.
  [[nodiscard]] io::Task<std::vector<Key>> measure(std::vector<std::string> names,
                                                   const Census& census) const;
  /// Each key's type, length, and memory as `samples` of its elements suggest.
  [[nodiscard]] io::Task<std::vector<Key>> sizes(std::vector<std::string> names, unsigned samples) const;

 private:
  /// Each key's type and memory.
  [[nodiscard]] io::Task<std::vector<Key>> weigh(std::vector<std::string> names, unsigned samples) const;
  template <class... Word>
  [[nodiscard]] cluster::Command about(const std::string& key, const Word&... words) const {
    return node_ ? cluster::Command::on_node(*node_, words...)
                 : cluster::Command{cluster::slot_of(key), words...};
  }
  [[nodiscard]] io::Task<std::vector<resp::Value>> ask(std::vector<cluster::Command> commands) const;

  cluster::Sender& sender_;
  std::optional<config::Address> node_;
  bool is_replica_ = false;
};

/// The first of the primary's replicas that is in sync and allows reads.
io::Task<std::optional<config::Address>> readable_replica(cluster::Sender& sender, cluster::Primary primary);

}  // namespace keyfan::advice
