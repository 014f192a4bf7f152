#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "forms/chunked/value.hpp"

// Writes that change the descriptor: those beyond the length, in a part that does not exist, or across an
// edge.
namespace keyfan::chunked {

/// One command's tries at a descriptor that others want too.
class Turns {
 public:
  explicit Turns(Engine& engine);

  /// Pauses, for a random and growing time. Fails with io::outdated once nobody has got anywhere for the
  /// cluster's timeout.
  io::Task<> wait(const Value& value);

  /// How long its next lock lasts. It doubles when one proves too short.
  parts::Millis lock_time{500};

 private:
  Engine& engine_;
  io::Instant start_;
  io::Instant progress_;
  std::uint64_t stamp_ = 0;
  unsigned tries_ = 0;
};

/// What a write adds to a string: only bytes that no reader can have seen as anything but absent or zero.
struct Growth {
  struct Patch {
    std::uint64_t offset;  ///< In the string.
    std::string_view bytes;
  };

  /// Adds bytes within one part. Zeros need no part.
  void write(const Shape& shape, std::uint64_t offset, std::string_view bytes);

  std::uint64_t length = 0;
  /// A part with no patch is only created.
  std::map<std::uint32_t, std::vector<Patch>> patches;
};

/// Makes the growth visible all at once. False, with nothing visible, if another writer came first: look
/// again, and plan again. An absent key is created; if it exists by then, this fails with io::outdated.
/// So it does once it has made the string whole, because the replicas of the new bytes lag.
///
/// The writer locks the descriptor with a new stamp, writes the parts, and commits length and parts in one
/// compare-and-set. Nothing needs undoing if it never does: whoever next exposes a range of a part clears it
/// first and stamps the part, which also shuts out a writer that has stalled. So anyone may take a lock that
/// is overdue.
io::Task<bool> grow(Engine& engine, const Value& value, const LiveRule& rule, const Growth& growth,
                    Turns& turns);

/// Who holds the key, to read it and end it or to commit its move, needs the descriptor left as it is.
bool may_grow(const parts::Descriptor& descriptor);
/// At least the time, so that it also passes stamps that a failover took from the descriptor.
std::uint64_t next_stamp(const Value& value);
/// Enters new parts in the index, before they are written.
io::Task<> cover(Engine& engine, const Value& value, parts::PartSet added);

/// A mover's write of bytes within one part of its target, which it creates at full size unless it `exists`.
/// Null if it does not after all.
cluster::Command patch_part(const parts::Layout& target, const Shape& shape, Growth::Patch patch,
                            bool exists);

/// The descriptor of a string that is moving, once its mover lets it grow no more. An abort undoes that.
parts::Descriptor closed_to_growth(parts::Descriptor descriptor);

/// Changes bits of several parts as one, provided that the descriptor is still as `value` showed it. If not,
/// or while the string moves, false as above.
io::Task<bool> change_bits(Engine& engine, const Value& value, std::vector<BitChange> changes, Turns& turns);

}  // namespace keyfan::chunked
