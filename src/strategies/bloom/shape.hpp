#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/settings.hpp"
#include "parts/layout.hpp"

namespace keyfan::strategies::bloom {

constexpr std::uint32_t most_shards = 16384;
constexpr std::uint32_t most_hashes = 64;

/// Where an item lies. The two come from different halves of its hash. Stored format.
struct Place {
  std::uint32_t shard;
  std::uint64_t seed;
};

/// A filter's dimensions. In a layout it is `<bytes>:<hashes>:<capacity>:<non-scaling>:<used>`.
struct Shape {
  /// It views the layout. Nothing if that is no filter's, or is damaged.
  static std::optional<Shape> of(const parts::Layout& layout);
  /// What a rule gives a filter that nobody reserved.
  static Shape of(const config::Layout& rule);
  /// The smallest that holds so many items at that rate. Nothing if it would pass the limits above.
  static std::optional<Shape> fitting(std::uint64_t capacity, double error_rate, std::uint64_t part_size);

  /// As Layout::shape, with `added` among the used shards.
  [[nodiscard]] std::string text(const parts::PartSet& added) const;
  /// Whether the shard is known to have been created, so that it is lost if it lacks its marker.
  [[nodiscard]] bool is_used(std::uint32_t shard) const;

  /// How many bits of a shard hold items. The one after them, its last, is the marker.
  [[nodiscard]] std::uint64_t bits() const { return bytes * 8 - 1; }
  [[nodiscard]] Place place_of(std::string_view item) const;
  /// An item's bit for one of the hashes. Stored format.
  [[nodiscard]] std::uint64_t bit_of(std::uint64_t seed, std::uint32_t hash) const;

  /// The share of strangers that the filter takes for members once it holds so many items.
  [[nodiscard]] double error_rate(std::uint64_t items) const;
  /// How many items it most likely took to set so many of a shard's bits.
  [[nodiscard]] double items_behind(std::uint64_t set_bits) const;
  /// Its memory, capacity and error rate, in a line for people.
  [[nodiscard]] std::string summary() const;

  std::uint32_t shards = 0;
  std::uint64_t bytes = 0;  ///< Of one shard.
  std::uint32_t hashes = 0;
  std::uint64_t capacity = 0;
  bool non_scaling = false;  ///< It was created with NONSCALING.
  /// A hex digit for every four shards, the first of them in its lowest bit. Empty for a new filter.
  std::string_view used;
};

}  // namespace keyfan::strategies::bloom
