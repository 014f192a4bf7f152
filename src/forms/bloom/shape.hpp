#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "parts/layout.hpp"

namespace keyfan::bloom {

constexpr std::uint32_t most_shards = 16384;
constexpr std::uint32_t most_hashes = 64;
/// RedisBloom's.
constexpr std::uint32_t default_expansion = 2;

/// The halves of an item's hash: one chooses its shard, the other its bits. Stored format.
struct Hash {
  static Hash of(std::string_view item);

  std::uint64_t high;
  std::uint64_t low;
};

/// One of a filter's sub-filters, as BF.INFO counts them. Each of its shards is a whole Bloom filter,
/// followed by three fields: the marker, which is set once it exists, the seal, and the number of its items.
struct Layer {
  /// The smallest that holds so many items at that rate. Nothing if it would pass the limits above.
  static std::optional<Layer> fitting(std::uint64_t capacity, double error_rate, std::uint64_t part_size);

  /// How many bits of a shard hold items.
  [[nodiscard]] std::uint64_t bits() const { return bytes * 8 - 1; }
  [[nodiscard]] std::uint32_t part_of(Hash item) const {
    return first_part + static_cast<std::uint32_t>(item.high % shards);
  }
  /// These three are places in the part, as SETBIT counts. Stored format.
  [[nodiscard]] std::uint64_t bit_of(Hash item, std::uint32_t hash) const;
  [[nodiscard]] std::uint64_t marker() const { return offset * 8 + bits(); }
  [[nodiscard]] std::uint64_t seal() const { return marker() + 1; }
  /// The length of its part, up to the end of this layer.
  [[nodiscard]] std::uint64_t end() const { return offset + bytes + 4; }

  /// The share of strangers that it takes for members once every shard is full.
  [[nodiscard]] double error_rate() const;

  std::uint32_t shards = 0;
  std::uint64_t bytes = 0;  ///< Of one shard, with its marker.
  std::uint32_t hashes = 0;
  std::uint64_t capacity = 0;
  /// How many items a shard takes. That is more than its share, since items fall unevenly.
  std::uint64_t room = 0;

  std::uint32_t first_part = 0;
  std::uint64_t offset = 0;  ///< In bytes; not 0 if it shares its part with earlier layers.
};

/// Layers that lie in the same parts, so that one command reaches them all. Only the first tier has several.
using Tier = std::span<const Layer>;

/// A filter's dimensions, as its layout stores them.
struct Shape {
  /// It views the layout. Nothing if that is no filter's, or is damaged.
  static std::optional<Shape> of(const parts::Layout& layout);
  /// What a rule gives a filter that nobody reserved.
  static Shape of(const config::Rule& rule, bool scales = true);
  /// What BF.RESERVE gives. Nothing if it would pass the limits above.
  static std::optional<Shape> reserved(std::uint64_t capacity, double error_rate, bool scales,
                                       std::uint64_t part_size);

  /// With one more layer. `rule_part_size` counts only for a filter of format 1, which stores none.
  [[nodiscard]] Shape grown(std::uint64_t rule_part_size, bool in_one_part = false) const;
  /// As a new filter, with the same capacity and error rate in one part, if a string can hold that.
  [[nodiscard]] Shape in_one_part() const;
  /// As Layout::shape, with `added` among the used parts.
  [[nodiscard]] std::string text(const parts::PartSet& added = {}) const;
  /// Whether the part is known to have been created, so that it is lost if it lacks its marker.
  [[nodiscard]] bool is_used(std::uint32_t part) const;

  [[nodiscard]] bool scales() const { return expansion != 0; }
  [[nodiscard]] std::size_t tiers() const { return layers.size() - sharing() + 1; }
  [[nodiscard]] Tier tier(std::size_t number) const;
  [[nodiscard]] std::uint32_t parts() const { return layers.back().first_part + layers.back().shards; }
  [[nodiscard]] std::uint64_t longest_part() const;
  [[nodiscard]] std::uint64_t capacity() const;
  /// In bytes, once every shard is in use.
  [[nodiscard]] std::uint64_t size() const;
  /// Its memory, capacity and error rate, in a line for people.
  [[nodiscard]] std::string summary() const;

  /// Oldest first; never empty.
  std::vector<Layer> layers;
  /// What the layers' own rates stay below in sum, however many there will be.
  double error_rate = 0;
  std::uint32_t expansion = 0;  ///< 0 after NONSCALING.
  std::uint64_t part_size = 0;  ///< 0 in format 1, which a filter leaves only to grow.
  /// A hex digit for every four parts, the first of them in its lowest bit. It may be short.
  std::string_view used;

 private:
  /// How many layers the first tier has.
  [[nodiscard]] std::size_t sharing() const;
};

}  // namespace keyfan::bloom
