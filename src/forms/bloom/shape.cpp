#include "forms/bloom/shape.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numbers>
#include <sstream>

#include "config/rules.hpp"
#include "resp/words.hpp"

namespace keyfan::bloom {
namespace {

/// For Redis's own header and a shard's last fields. Without it, the allocator would round a shard up by a
/// quarter.
constexpr std::uint64_t header_room = 16;
/// A filter of a few bytes errs more often than the formula says, and saves next to nothing.
constexpr std::uint64_t fewest_bytes = 64;
/// Of a filter that nobody sized. It is about what the descriptor costs.
constexpr std::uint64_t small_start = 4096;
/// Every layer slows every command, and such a filter may have far to go.
constexpr std::uint32_t small_start_expansion = 4;
/// With EXPANSION 1, layers double from here on, or there would be no end of them.
constexpr std::size_t most_equal_layers = 32;
/// Standard deviations by which a shard's room exceeds its share, so that none is full before the layer is.
constexpr double leeway = 6;
/// Redis's default limit.
constexpr std::uint64_t longest_string = std::uint64_t{512} << 20;
constexpr std::string_view hex_digits = "0123456789abcdef";

constexpr std::uint64_t divide_up(std::uint64_t amount, std::uint64_t by) { return (amount + by - 1) / by; }
constexpr double real(std::uint64_t number) { return static_cast<double>(number); }
constexpr std::uint64_t whole(double number) { return static_cast<std::uint64_t>(number); }

std::uint64_t room_for(std::uint64_t capacity, std::uint32_t shards) {
  const std::uint64_t share = divide_up(capacity, shards);
  return shards == 1 ? share : share + whole(leeway * std::sqrt(real(share)));
}

/// The part of a scaling filter's error rate that a layer may take; these add up to 1. RedisBloom halves
/// each time, which costs every layer one more hash.
double part_of_rate(std::size_t layer) { return 1 / real((layer + 1) * (layer + 2)); }

double hashes_for(double error_rate) { return std::ceil(-std::log2(error_rate)); }

/// As Layer::fitting, but with as much of the capacity as the most shards hold.
Layer nearest_layer(std::uint64_t capacity, double error_rate, std::uint64_t part_size) {
  const double hashes = std::min<double>(hashes_for(error_rate), most_hashes);
  const double bits_an_item = -hashes / std::log1p(-std::pow(error_rate, 1 / hashes));
  const double most_room = std::floor(real(part_size - header_room - 2) * 8 / bits_an_item);
  Layer layer{.shards = 1, .hashes = static_cast<std::uint32_t>(hashes), .capacity = capacity};
  if (real(capacity) > most_room) {
    const double root = std::sqrt(most_room + leeway * leeway / 4) - leeway / 2;
    const std::uint64_t most_share = whole(root * root);
    layer.capacity = std::min(capacity, most_share * most_shards);
    layer.shards = static_cast<std::uint32_t>(divide_up(layer.capacity, most_share));
  }
  layer.room = room_for(layer.capacity, layer.shards);
  layer.bytes = std::max(whole(real(layer.room) * bits_an_item / 8) + 2, fewest_bytes);
  return layer;
}

/// A filter that starts with a layer whose dimensions are given, and so has the error rate that they make.
Shape starting_with(const Layer& first, std::uint32_t expansion, std::uint64_t part_size) {
  return {.layers = {first},
          .error_rate = std::min(1.0, first.error_rate() / (expansion == 0 ? 1 : part_of_rate(0))),
          .expansion = expansion,
          .part_size = part_size};
}

template <class Number>
void read(std::string_view& text, Number& out) {
  const std::string_view word = resp::next_word(text, ':');
  std::from_chars(word.data(), word.data() + word.size(), out);
}

Shape read_format_1(std::string_view text, std::uint32_t shards) {
  Layer layer{.shards = shards};
  read(text, layer.bytes);
  read(text, layer.hashes);
  read(text, layer.capacity);
  layer.room = room_for(layer.capacity, shards);
  Shape shape = starting_with(layer, resp::next_word(text, ':') == "1" ? 0 : default_expansion, 0);
  shape.used = text;
  return shape;
}

Shape read_format_2(std::string_view text) {
  Shape shape;
  shape.used = resp::next_word(text, ';');
  read(shape.used, shape.error_rate);
  read(shape.used, shape.expansion);
  read(shape.used, shape.part_size);
  do {
    std::string_view fields = resp::next_word(text, ';');
    Layer layer;
    read(fields, layer.shards);
    read(fields, layer.bytes);
    read(fields, layer.hashes);
    read(fields, layer.capacity);
    read(fields, layer.room);
    if (layer.shards == 0 && !shape.layers.empty() && shape.parts() == 1) {
      layer.shards = 1;
      layer.offset = shape.layers.back().end();
    } else if (!shape.layers.empty()) {
      layer.first_part = shape.parts();
    }
    shape.layers.push_back(layer);
  } while (!text.empty());
  return shape;
}

bool is_sound(const Layer& layer) {
  return layer.shards > 0 && layer.bytes > 0 && layer.hashes > 0 && layer.hashes <= most_hashes &&
         layer.capacity > 0 && layer.room > 0;
}

}  // namespace

Hash Hash::of(std::string_view item) {
  const XXH128_hash_t hash = XXH3_128bits(item.data(), item.size());
  return {hash.high64, hash.low64};
}

std::optional<Layer> Layer::fitting(std::uint64_t capacity, double error_rate, std::uint64_t part_size) {
  if (hashes_for(error_rate) > most_hashes) return std::nullopt;
  const Layer layer = nearest_layer(capacity, error_rate, part_size);
  return layer.capacity == capacity ? std::optional{layer} : std::nullopt;
}

std::uint64_t Layer::bit_of(Hash item, std::uint32_t hash) const {
  // Not the usual sum of two hashes, which has only bits() squared outcomes and so errs more on a small
  // shard.
  return offset * 8 + XXH3_64bits_withSeed("", 0, item.low + hash * 0x9e3779b97f4a7c15) % bits();
}

double Layer::error_rate() const {
  return std::pow(-std::expm1(-real(hashes * room) / real(bits())), hashes);
}

std::optional<Shape> Shape::of(const parts::Layout& layout) {
  const std::uint32_t parts = layout.parts.size();
  if (layout.kind != parts::Kind::bloom || parts == 0) return std::nullopt;
  const bool is_layered = layout.shape.find(';') != std::string::npos;
  Shape shape = is_layered ? read_format_2(layout.shape) : read_format_1(layout.shape, parts);
  if (!std::ranges::all_of(shape.layers, is_sound) || shape.parts() != parts ||
      shape.used.size() != divide_up(parts, 4) ||
      (is_layered && (shape.part_size < small_start || !(shape.error_rate > 0 && shape.error_rate <= 1)))) {
    return std::nullopt;
  }
  return shape;
}

Shape Shape::of(const config::Rule& rule, bool scales) {
  const config::Layout& layout = rule.layout;
  const bool is_sized = config::starts_sharded(rule);
  Layer first{.shards = is_sized ? layout.shards : 1,
              .bytes = (is_sized ? layout.part_size : small_start) - header_room,
              .hashes = layout.hashes};
  // The load for which this number of hashes is the best one: half of the bits are set.
  first.capacity = whole(real(first.shards * first.bits()) * std::numbers::ln2 / first.hashes);
  first.room = room_for(first.capacity, first.shards);
  const std::uint32_t expansion = is_sized ? default_expansion : small_start_expansion;
  return starting_with(first, scales ? expansion : 0, layout.part_size);
}

std::optional<Shape> Shape::reserved(std::uint64_t capacity, double error_rate, bool scales,
                                     std::uint64_t part_size) {
  const auto first = Layer::fitting(capacity, error_rate * (scales ? part_of_rate(0) : 1), part_size);
  if (!first) return std::nullopt;
  return Shape{.layers = {*first},
               .error_rate = error_rate,
               .expansion = scales ? default_expansion : 0,
               .part_size = part_size};
}

Shape Shape::in_one_part() const {
  const auto first =
      Layer::fitting(capacity(), error_rate * (scales() ? part_of_rate(0) : 1), longest_string);
  Shape one = *this;
  if (first && first->shards == 1) one.layers = {*first};
  return one;
}

Shape Shape::grown(std::uint64_t rule_part_size, bool in_one_part) const {
  Shape next = *this;
  if (part_size == 0) next.part_size = std::max(rule_part_size, small_start);
  const Layer& last = layers.back();
  const std::uint32_t factor = layers.size() < most_equal_layers ? expansion : std::max(expansion, 2U);
  const std::uint64_t room = in_one_part ? longest_string : next.part_size;
  Layer layer = nearest_layer(last.capacity * factor, error_rate * part_of_rate(layers.size()), room);
  if (parts() == 1 && layer.shards == 1 && last.end() + layer.bytes + header_room <= room) {
    layer.offset = last.end();
  } else {
    layer.first_part = parts();
  }
  next.layers.push_back(layer);
  return next;
}

std::string Shape::text(const parts::PartSet& added) const {
  std::string digits{used};
  digits.resize(divide_up(parts(), 4), '0');
  for (const std::uint32_t part : added.list()) {
    if (part < parts())
      digits[part / 4] = hex_digits[(hex_digits.find(digits[part / 4]) | 1U << part % 4) & 15];
  }
  std::ostringstream out;
  if (part_size == 0) {
    out << layers[0].bytes << ':' << layers[0].hashes << ':' << layers[0].capacity
        << (scales() ? ":0:" : ":1:") << digits;
    return out.str();
  }
  std::array<char, 32> rate{};
  out << std::string_view{rate.begin(), std::to_chars(rate.begin(), rate.end(), error_rate).ptr} << ':'
      << expansion << ':' << part_size << ':' << digits;
  for (const Layer& layer : layers) {
    out << ';' << (layer.offset == 0 ? layer.shards : 0) << ':' << layer.bytes << ':' << layer.hashes << ':'
        << layer.capacity << ':' << layer.room;
  }
  return out.str();
}

bool Shape::is_used(std::uint32_t part) const {
  return part / 4 < used.size() && (hex_digits.find(used[part / 4]) >> part % 4 & 1) != 0;
}

std::size_t Shape::sharing() const { return std::ranges::count(layers, 0U, &Layer::first_part); }

Tier Shape::tier(std::size_t number) const {
  return number == 0 ? Tier{layers}.first(sharing()) : Tier{layers}.subspan(sharing() + number - 1, 1);
}

std::uint64_t Shape::longest_part() const { return std::ranges::max(layers, {}, &Layer::end).end(); }

std::uint64_t Shape::capacity() const {
  std::uint64_t sum = 0;
  for (const Layer& layer : layers) sum += layer.capacity;
  return sum;
}

std::uint64_t Shape::size() const {
  std::uint64_t sum = 0;
  for (const Layer& layer : layers) sum += layer.shards * (layer.end() - layer.offset);
  return sum;
}

std::string Shape::summary() const {
  const bool is_small = size() < 1 << 20;
  std::ostringstream line;
  line.precision(2);
  line << "capacity " << capacity() << " items in " << std::fixed
       << real(size()) / (is_small ? 1 << 10 : 1 << 20) << std::defaultfloat
       << (is_small ? " KiB, in " : " MiB, in ") << parts() << (parts() == 1 ? " part; " : " parts; ");
  if (scales()) {
    line << "grows with expansion " << expansion;
  } else {
    line << "does not grow";
  }
  line.precision(3);
  line << "; error rate at most " << 100 * error_rate << '%';
  return line.str();
}

}  // namespace keyfan::bloom
