#pragma once

#include <optional>
#include <string>

#include "io/clock.hpp"
#include "parts/descriptor.hpp"

namespace keyfan::parts {

class Locks;

/// What one atomic look at a key's name showed.
struct Sighting {
  [[nodiscard]] bool exists() const { return type != "none"; }
  [[nodiscard]] bool expired() const { return expires && *expires <= now; }

  std::string key;
  std::string type;  ///< What TYPE tells a client: a split key has its kind's type.
  std::optional<Descriptor> descriptor;
  std::string stored;  ///< The descriptor's text, which a compare-and-set expects.
  std::optional<NodeTime> expires;
  NodeTime now;
  io::Instant asked;
  bool is_locked = false;     ///< Only `peek` shows that, and then nothing else counts.
  std::string kept_whole_by;  ///< The command for which the key is not to be split; only `look` tells.
  Locks* locks = nullptr;     ///< Within a transaction, the way to its parts.
};

}  // namespace keyfan::parts
