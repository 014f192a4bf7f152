#pragma once

#include <optional>
#include <string>

#include "io/clock.hpp"
#include "parts/descriptor.hpp"

namespace keyfan::parts {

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
};

}  // namespace keyfan::parts
