#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/engine.hpp"
#include "forms/replicated/copies.hpp"

namespace keyfan::replicated {

/// One thread's idea of which copies exist, and its pacing of refills. It only steers reads: a copy that
/// exists is fresh, and one that does not turns the read back.
class Directory {
 public:
  /// A random copy on the next node, or nothing if the key itself should be read. Starts a refill in the
  /// background when one is due.
  std::optional<cluster::Slot> pick(Engine& engine, std::string_view key, const LiveRule& rule,
                                    io::Instant now);
  /// The key was written, or its copies were missed: reads go to the key until the next refill.
  void lost(std::string_view key);

 private:
  struct Entry {
    std::uint32_t rule_number = 0;
    std::uint32_t count = 0;
    /// The slots of the copies, one list for each node that has any.
    std::vector<std::vector<cluster::Slot>> nodes;
    /// Reads sent to copies since they were last lost.
    std::uint64_t reads = 0;
    std::size_t first_node = 0;  ///< Of this round of reads.
    bool refilling = false;
    io::Instant refilled;
    io::Instant due;
    /// From one refill to the next while copies are missing. It grows as long as refills do not pay.
    parts::Millis pause{};
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  /// Null if the key is new and there is no room.
  Entry* entry_for(std::string_view key, io::Instant now);
  io::Task<> refresh(Engine& engine, Entry& entry, Copies copies);

  std::unordered_map<std::string, Entry, Hash, std::equal_to<>> entries_;
  /// The numbers of the rules for which an obstacle has been logged.
  std::unordered_set<std::uint32_t> warned_;
  io::Instant next_sweep_;
  std::size_t refills_ = 0;
};

}  // namespace keyfan::replicated
