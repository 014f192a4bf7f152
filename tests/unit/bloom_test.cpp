#include <catch2/catch.hpp>

#include "strategies/bloom/shape.hpp"

namespace keyfan::strategies::bloom {
namespace {

Shape default_shape() { return Shape::of(config::default_rule(config::Strategy::sharded_bloom).layout); }

TEST_CASE("bloom: an item's shard and bits are pinned") {
  struct Vector {
    std::string item;
    std::uint32_t shard;
    std::uint64_t first, second, last;
  };
  const std::vector<Vector> vectors{
      {"", 216, 754690, 2544387, 1674361},
      {"foo", 289, 2096425, 4191583, 3442790},
      {std::string{"\0\xff", 2}, 674, 3877448, 3851548, 4053027},
      {std::string(300, 'x'), 122, 1343763, 4166131, 1280541},
  };
  const Shape shape = default_shape();
  for (const Vector& vector : vectors) {
    const Place place = shape.place_of(vector.item);
    CHECK(place.shard == vector.shard);
    CHECK(shape.bit_of(place.seed, 0) == vector.first);
    CHECK(shape.bit_of(place.seed, 1) == vector.second);
    CHECK(shape.bit_of(place.seed, 12) == vector.last);
  }
}

TEST_CASE("bloom: a shape's text is pinned, and a damaged one is no shape") {
  parts::Layout layout{.kind = parts::Kind::bloom, .parts = parts::PartSet::first(6)};
  const Shape fresh{.shards = 6, .bytes = 4080, .hashes = 13, .capacity = 1000, .non_scaling = true};
  layout.shape = fresh.text(parts::PartSet::parse("0,3,5").value());
  CHECK(layout.shape == "4080:13:1000:1:92");

  const Shape stored = Shape::of(layout).value();
  for (std::uint32_t shard = 0; shard < 6; ++shard)
    CHECK(stored.is_used(shard) == (shard == 0 || shard == 3 || shard == 5));
  CHECK(stored.text(parts::PartSet::first(2)) == "4080:13:1000:1:b2");

  for (const char* damaged :
       {"", "0:13:1000:0:00", "4080:0:1000:0:00", "4080:65:1000:0:00", "4080:13:1000:0:0"}) {
    layout.shape = damaged;
    CHECK_FALSE(Shape::of(layout));
  }
}

TEST_CASE("bloom: a reserved shape holds its capacity at its error rate, in parts of at most part_size") {
  const double rate = GENERATE(0.25, 0.01, 0.0005, 1e-9);
  const std::uint64_t capacity = GENERATE(1, 100, 123'456, 1 << 30);
  CAPTURE(rate, capacity);
  const Shape shape = Shape::fitting(capacity, rate, 512 << 10).value();
  CHECK(shape.bytes >= 64);
  CHECK(shape.bytes <= (512 << 10) - 16);
  CHECK(shape.error_rate(capacity) <= rate);
  if (capacity > 100) CHECK(shape.error_rate(capacity) > 0.99 * rate);
}

TEST_CASE("bloom: no shape passes the limits") {
  CHECK_FALSE(Shape::fitting(1, 1e-20, 512 << 10));
  CHECK_FALSE(Shape::fitting(1, 0, 512 << 10));
  CHECK_FALSE(Shape::fitting(1 << 30, 0.01, 4096));
}

TEST_CASE("bloom: the smallest shards err as often as one big filter") {
  const Shape shape{.shards = 64, .bytes = 4080, .hashes = 13};
  const std::uint64_t items = shape.shards * shape.bits() / 16;
  std::vector<char> bits(shape.shards * shape.bits());
  const auto visit = [&](const std::string& item, bool adds) {
    const Place place = shape.place_of(item);
    for (std::uint32_t hash = 0; hash < shape.hashes; ++hash) {
      char& bit = bits[place.shard * shape.bits() + shape.bit_of(place.seed, hash)];
      if (adds) bit = 1;
      if (bit == 0) return false;
    }
    return true;
  };
  for (std::uint64_t i = 0; i < items; ++i) visit("in" + std::to_string(i), true);
  int wrong = 0;
  for (int i = 0; i < 500'000; ++i) wrong += visit("out" + std::to_string(i), false) ? 1 : 0;
  CHECK(shape.error_rate(items) == Approx(0.00049).epsilon(0.01));
  // Three standard deviations.
  CHECK(wrong == Approx(245).margin(47));
}

}  // namespace
}  // namespace keyfan::strategies::bloom
