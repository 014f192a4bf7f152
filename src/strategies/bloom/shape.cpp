#include "strategies/bloom/shape.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <sstream>

#include "resp/words.hpp"

namespace keyfan::strategies::bloom {
namespace {

using std::numbers::ln2;

/// Without room for Redis's own header, the allocator would round a shard up by a quarter.
constexpr std::uint64_t header_room = 16;
/// A filter of a few bytes errs more often than the formula says, and saves next to nothing.
constexpr std::uint64_t fewest_bytes = 64;
constexpr std::string_view hex_digits = "0123456789abcdef";

constexpr std::uint64_t divide_up(std::uint64_t amount, std::uint64_t by) { return (amount + by - 1) / by; }
constexpr double real(std::uint64_t number) { return static_cast<double>(number); }

}  // namespace

std::optional<Shape> Shape::of(const parts::Layout& layout) {
  std::string_view text = layout.shape;
  Shape shape{.shards = layout.parts.size()};
  shape.bytes = resp::to_number<std::uint32_t>(resp::next_word(text, ':')).value_or(0);
  shape.hashes = resp::to_number<std::uint32_t>(resp::next_word(text, ':')).value_or(0);
  shape.capacity = resp::to_number<std::uint64_t>(resp::next_word(text, ':')).value_or(0);
  shape.non_scaling = resp::next_word(text, ':') == "1";
  shape.used = text;
  if (layout.kind != parts::Kind::bloom || shape.shards == 0 || shape.bytes == 0 || shape.hashes == 0 ||
      shape.hashes > most_hashes || shape.used.size() != divide_up(shape.shards, 4)) {
    return std::nullopt;
  }
  return shape;
}

Shape Shape::of(const config::Layout& rule) {
  Shape shape{.shards = rule.shards, .bytes = rule.part_size - header_room, .hashes = rule.hashes};
  // The load for which this number of hashes is the best one: half of the bits are set.
  shape.capacity = static_cast<std::uint64_t>(real(shape.shards * shape.bits()) * ln2 / shape.hashes);
  return shape;
}

std::optional<Shape> Shape::fitting(std::uint64_t capacity, double error_rate, std::uint64_t part_size) {
  const double hashes = std::ceil(-std::log2(error_rate));
  if (hashes > most_hashes) return std::nullopt;
  const double bits = -hashes * real(capacity) / std::log1p(-std::pow(error_rate, 1 / hashes));
  const std::uint64_t bytes = divide_up(static_cast<std::uint64_t>(bits) + 1, 8);
  // Each shard has a byte more, for its marker.
  const std::uint64_t shards = divide_up(bytes, part_size - header_room - 1);
  if (shards > most_shards) return std::nullopt;
  return Shape{.shards = static_cast<std::uint32_t>(shards),
               .bytes = std::max(divide_up(bytes, shards) + 1, fewest_bytes),
               .hashes = static_cast<std::uint32_t>(hashes),
               .capacity = capacity};
}

std::string Shape::text(const parts::PartSet& added) const {
  std::string digits{used};
  digits.resize(divide_up(shards, 4), '0');
  for (const std::uint32_t shard : added.list())
    digits[shard / 4] = hex_digits[(hex_digits.find(digits[shard / 4]) | 1U << shard % 4) & 15];
  return std::to_string(bytes) + ':' + std::to_string(hashes) + ':' + std::to_string(capacity) +
         (non_scaling ? ":1:" : ":0:") + digits;
}

bool Shape::is_used(std::uint32_t shard) const {
  return !used.empty() && (hex_digits.find(used[shard / 4]) >> shard % 4 & 1) != 0;
}

Place Shape::place_of(std::string_view item) const {
  const XXH128_hash_t hash = XXH3_128bits(item.data(), item.size());
  return {static_cast<std::uint32_t>(hash.high64 % shards), hash.low64};
}

std::uint64_t Shape::bit_of(std::uint64_t seed, std::uint32_t hash) const {
  // Not the usual sum of two hashes, which has only bits() squared outcomes and so errs more on a small
  // shard.
  return XXH3_64bits_withSeed("", 0, seed + hash * 0x9e3779b97f4a7c15) % bits();
}

double Shape::error_rate(std::uint64_t items) const {
  return std::pow(-std::expm1(-real(hashes * items) / real(shards * bits())), hashes);
}

double Shape::items_behind(std::uint64_t set_bits) const {
  // A shard with every bit set could hold any number.
  const double share = real(std::min(set_bits, bits() - 1)) / real(bits());
  return std::log1p(-share) / std::log1p(-1 / real(bits())) / hashes;
}

std::string Shape::summary() const {
  std::ostringstream line;
  line.precision(2);
  line << "up to " << std::fixed << real(shards * bytes) / (1 << 20) << std::defaultfloat << " MiB, in "
       << shards << " x " << bytes << " bytes; capacity " << capacity << " items at an error rate of "
       << 100 * error_rate(capacity) << "%, and " << 100 * error_rate(2 * capacity) << "% at twice as many";
  return line.str();
}

}  // namespace keyfan::strategies::bloom
