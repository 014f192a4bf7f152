#pragma once

#include <cstdint>
#include <optional>

#include "cluster/command_table.hpp"
#include "parts/layout.hpp"

namespace keyfan::strategies {

struct Handler;

/// How a command may be sent to a name that could hold a descriptor.
enum class Access : std::uint8_t {
  unknown,   ///< Not at all.
  native,    ///< As it is: on a descriptor it fails with WRONGTYPE.
  stores,    ///< Guarded, since it overwrites the keys that it writes; its other keys are as for `native`.
  guarded,   ///< In a script that first looks for a descriptor, whose stream it would change.
  checked,   ///< In a transaction beside such a look: it cannot change a descriptor, but would see it.
  keyspace,  ///< Guarded, since it works on any type.
};

/// What keyfan knows about a command beyond what COMMAND says.
struct Plan {
  Access access = Access::unknown;
  /// The type of key that it works on, if it is one that can be split.
  std::optional<parts::Kind> kind;
  /// Its code for a split key of that kind.
  const Handler* handler = nullptr;
};

Plan plan_for(const cluster::CommandInfo& info);

}  // namespace keyfan::strategies
