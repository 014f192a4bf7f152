#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/command.hpp"
#include "parts/layout.hpp"
#include "parts/timing.hpp"

/// Every id that may have parts, with its key. It is spread over shards by id; each also holds a schedule
/// of when the janitor should next look at its entries.
namespace keyfan::parts::index {

constexpr std::uint32_t shard_count = 32;

/// Of the shard that holds the id's entry.
constexpr cluster::Slot slot_of(Id id) {
  return cluster::slot_numbered(static_cast<std::uint64_t>(id) % shard_count *
                                (cluster::slot_count / shard_count));
}
/// The slots that must be replicated before a key names the layout: its parts' and its entry's.
std::vector<cluster::Slot> slots_behind(const Layout& layout);

enum class Phase : std::uint8_t {
  live,       ///< The key may name the id, or come to name it until `deadline`, on the key's node.
  condemned,  ///< The key never will again; the parts await their fences.
  fenced,     ///< The fences stay until `deadline`, on the shard's node.
};

struct Entry {
  Phase phase = Phase::live;
  NodeTime deadline;
  Layout layout;  ///< Its `parts` are all that may ever have been written; it has no shape.
  std::string key;
};

/// Enters a new id, or one whose entry is lost. An existing entry stays as it is.
io::Task<> enter(cluster::Sender& sender, Layout layout, std::string key, NodeTime deadline);
/// False if the id is no longer live.
io::Task<bool> renew(cluster::Sender& sender, Id id, NodeTime deadline);
/// Adds parts to a live id, before they are written. False if it is no longer live.
io::Task<bool> cover(cluster::Sender& sender, Id id, PartSet parts);
/// Ends a live id, unless its deadline is no longer `deadline`.
io::Task<bool> condemn(cluster::Sender& sender, Id id, NodeTime deadline);
/// Notes that the layout has its fences as of now, entering it if need be.
io::Task<> mark_fenced(cluster::Sender& sender, Layout layout, std::string key);
/// Removes a fenced entry, unless its deadline is no longer `deadline`.
io::Task<> drop(cluster::Sender& sender, Id id, NodeTime deadline);
/// For an id that its key names, and that expires after `delay`: the janitor looks then, and need not wait
/// for the entry's deadline.
io::Task<> expect_expiry(cluster::Sender& sender, Id id, Millis delay);
/// Sets when live entries, which lie in one shard, are next due.
io::Task<> schedule(cluster::Sender& sender, std::span<const Id> ids, Millis delay);
io::Task<bool> contains(cluster::Sender& sender, Id id);
/// Nothing if the id has no entry, or one of a newer format.
io::Task<std::optional<Entry>> find(cluster::Sender& sender, Id id);

struct Page {
  std::vector<Entry> entries;  ///< Those of a newer format are left out.
  std::uint64_t cursor = 0;    ///< 0 at the end.
};
/// Reads a shard without changing it, starting at cursor 0. An entry that is there throughout comes at least
/// once.
io::Task<Page> read(cluster::Sender& sender, std::uint32_t shard, std::uint64_t cursor);

/// Schedules any of the entries that an evicted schedule has stranded.
io::Task<> keep_scheduled(cluster::Sender& sender, const Page& page);

struct Due {
  std::vector<Entry> entries;  ///< Those of a newer format are left out.
  std::size_t taken = 0;       ///< With those left out.
  std::string unknown;         ///< The id of one of those, if any.
  NodeTime now;                ///< On the shard's node.
  std::uint64_t shard_size = 0;
};
/// Takes up to `most` entries that are due, or will be within `early`, and puts them off to `owner_time`
/// after that, so that janitors do not repeat each other's work.
io::Task<Due> take_due(cluster::Sender& sender, std::uint32_t shard, std::size_t most, Millis early = {});

}  // namespace keyfan::parts::index
