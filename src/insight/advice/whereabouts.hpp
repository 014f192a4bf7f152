#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "insight/advice/census.hpp"
#include "parts/store.hpp"
#include "rules/rule_set.hpp"

// Where a key is stored, for `explain`, `inspect` and the status page. All of it only reads.
namespace keyfan::advice {

/// What stands for a key in the cluster.
struct Found {
  const LiveRule* rule = nullptr;
  parts::Seen seen;
  /// In words, as `a plain hash, kept whole by WATCH`.
  std::string form;
  /// The bucket or object in which it is a field, if it is.
  parts::Seen holder;
  std::int64_t field_bytes = 0;
};

/// `rule` is the key's, or null, and must outlive the result.
io::Task<Found> find_key(parts::Store& store, const LiveRule* rule, std::string key);

/// Stored keys that serve one purpose for a key.
struct Pieces {
  /// `size` (the plain key), `hash` (its holder), `parts`, `ends`, `middle`, `target`, `next` or `copies`.
  std::string_view role;
  std::uint64_t count = 0;
  /// All of them, or a sample. One that is not stored has the type `none`.
  std::vector<Key> measured;
};

struct Effort {
  std::size_t pieces;  ///< The most that are measured of one role.
  unsigned elements;   ///< Of each, from which Redis estimates its memory.
};

io::Task<std::vector<Pieces>> measure_pieces(cluster::Sender& sender, Found found, Effort effort);

/// The names of all segments of a split list.
io::Task<std::vector<std::string>> segments_of(cluster::Sender& sender, parts::Layout list);

}  // namespace keyfan::advice
