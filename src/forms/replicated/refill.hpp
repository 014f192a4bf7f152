#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cluster/sender.hpp"
#include "forms/replicated/copies.hpp"
#include "io/task.hpp"

namespace keyfan::replicated {

struct Refilled {
  /// The slots that were seen to hold a copy, or were given one.
  std::vector<cluster::Slot> ready;
  /// A reason, worth telling the operator, why others have none. Empty if it is one that passes by itself.
  std::string obstacle;
};

/// Installs the copies that are absent or past half their life, and that nobody else is installing. `token`
/// is a number that no other refill uses. Never fails. For an absent key, or one too big to copy, it sends
/// one command and writes nothing.
///
/// It takes tokens, then reads the key, and installs a copy only where its token remains. A write that the
/// read missed therefore removes either the token in time, or the copy.
io::Task<Refilled> refill(cluster::Sender& sender, Copies copies, std::uint64_t token);

}  // namespace keyfan::replicated
