#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "parts/replicas.hpp"

namespace keyfan::segmented {

/// As scripts and Redis's own commands take them.
constexpr std::string_view left = "LEFT";
constexpr std::string_view right = "RIGHT";
/// More elements than any list has, and exact in Lua.
constexpr std::int64_t unlimited = std::int64_t{1} << 48;
/// What a script answers if a descriptor is not the expected one.
constexpr std::string_view turned_back = "KEYFAN outdated";
/// A segment is also full with this many bytes.
constexpr std::size_t segment_bytes = std::size_t{256} << 10;
/// How many segments a command holds at a time.
constexpr std::size_t batch_size = 32;

using Elements = std::vector<std::string>;

/// An entry of the directory. LTRIM may have left only some of the stored elements in the list.
struct Segment {
  parts::Id id{};
  std::int64_t skip = 0;
  std::int64_t count = 0;
  std::int64_t place = 0;  ///< Of its first element, from the start of the middle.
};

inline bool is_split(const parts::Sighting& seen) {
  return seen.descriptor && seen.descriptor->layout.kind == parts::Kind::list;
}

/// From a script's reply, starting with the one nearest to `side`.
std::vector<Segment> segments_in(const resp::Value& reply, std::string_view side = left);
Elements elements_in(resp::Value reply);

/// The start of a script on these keys, as list.lua has it. A sighting of any age will do.
cluster::Command on_lists(const cluster::Script& script, std::span<const parts::Seen> lists);
/// Fails with io::outdated if the script was turned back, once it has finished any job of these lists.
io::Task<resp::Value> run_script(Engine& engine, std::span<const parts::Seen> lists, cluster::Command script);

/// The reply to a command whose arguments keyfan cannot read, for Redis to word.
Reply fault_in(Engine& engine, Call call);

/// Segments that are stored and replicated, but not yet in the directory.
struct Written {
  std::vector<parts::Id> ids;
  std::vector<std::size_t> sizes;
  parts::NodeTime deadline;  ///< The directory must not take them later.
};

/// One command's access to a split list.
///
/// The ends and the directory lie in the key's slot, and only scripts that check the descriptor touch them.
/// A segment never changes and its id is never used again, so whatever is read from one is what the directory
/// meant; if it has been freed since, the read fails with io::outdated.
class List {
 public:
  List(Engine& engine, parts::Seen seen);

  template <class... Word>
  [[nodiscard]] cluster::Command script(const cluster::Script& text, const Word&... words) const {
    return std::move(on_lists(text, {&seen_, 1}).add(words...));
  }
  template <class... Word>
  io::Task<resp::Value> run(const cluster::Script& text, const Word&... words) const {
    return run(script(text, words...));
  }
  io::Task<resp::Value> run(cluster::Command command) const {
    return run_script(engine_, {&seen_, 1}, std::move(command));
  }

  /// All the segments of a script's outline, from the left.
  io::Task<std::vector<Segment>> complete(const resp::Value& outline) const;
  /// The elements of each, as an array.
  io::Task<std::vector<resp::Frame>> read(std::span<const Segment> segments) const;
  /// For each, where `element` is among its elements.
  io::Task<std::vector<std::vector<std::int64_t>>> search(std::span<const Segment> segments,
                                                          std::string_view element) const;
  /// At `home`, segments lie in the key's slot, and so need neither another node nor a wait for replicas.
  enum class Placement : std::uint8_t { spread, home };
  io::Task<Written> write(const std::vector<Elements>& contents,
                          Placement placement = Placement::spread) const;
  /// Puts the written segments in the place of the old ones, all or none: `shares` says how many, in order,
  /// go to each. Frees those that are left out, and gives the list's length. Fails with io::outdated if an
  /// old one has changed or gone.
  io::Task<std::int64_t> supersede(std::vector<Segment> old, std::vector<std::size_t> shares,
                                   Written written) const;
  /// Brings the first few segments back into an end, nearest first. False if someone else changed the list
  /// there first.
  io::Task<bool> refill(std::string_view side, std::vector<Segment> segments) const;
  /// Goes on from a reply of trim.lua: frees the segments that have gone, and finishes any job.
  io::Task<> follow_trim(resp::Value reply) const;
  /// Does what is left of the directory's job, if it has one.
  io::Task<> finish_job() const;
  /// Frees, in the background, segments that the directory does not name and never will.
  void release(std::vector<parts::Id> ids) const;

  /// The most elements of a new segment.
  [[nodiscard]] std::size_t segment_size() const;

 private:
  [[nodiscard]] const parts::Layout& layout() const { return seen_->descriptor->layout; }
  /// Runs replace.lua with these arguments. Gives the list's length, or nothing if the directory has changed.
  io::Task<std::optional<std::int64_t>> replace(parts::NodeTime deadline,
                                                std::vector<std::string> changes) const;
  /// Deals with a segment that was not there. Always fails.
  io::Task<> miss(parts::Id id) const;

  Engine& engine_;
  parts::Seen seen_;
  parts::ReplicaBarrier barrier_;
};

}  // namespace keyfan::segmented
