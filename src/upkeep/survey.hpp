#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cluster/sender.hpp"
#include "engine/command_spec.hpp"
#include "io/task.hpp"

namespace keyfan::upkeep {

/// What a node says about itself.
struct Probe {
  enum class Verdict : std::uint8_t { usable, unreachable, unusable };

  Verdict verdict = Verdict::usable;
  std::string version;
  std::string complaint;       ///< Unless it is usable: a sentence that starts with the node's address.
  std::string valkey_version;  ///< Every Valkey gives 7.2.4 as its `version`.
};

/// Never fails.
io::Task<Probe> probe(cluster::Sender& sender, config::Address node);

/// The oldest Redis among the primaries that answer, and its commands.
class Survey {
 public:
  explicit Survey(cluster::Sender& sender) : sender_(sender) {}

  /// Sends nothing if every present primary has answered in the last 10 s.
  io::Task<> refresh();

  std::shared_ptr<const Commands> commands;
  std::string version;
  /// The complaint about a primary that keyfan cannot work with, if the last refresh met one.
  std::string unusable;

 private:
  cluster::Sender& sender_;
  std::vector<std::string> answered_;
  std::string valkey_version_;
  io::Instant asked_;
};

}  // namespace keyfan::upkeep
