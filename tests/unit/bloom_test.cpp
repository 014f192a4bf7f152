#include <catch2/catch.hpp>

#include "forms/bloom/shape.hpp"

namespace keyfan::bloom {
namespace {

config::Rule usual_rule() { return config::default_rule(config::Strategy::sharded_bloom); }

parts::Layout filter(std::uint32_t parts, std::string shape) {
  return {.kind = parts::Kind::bloom, .parts = parts::PartSet::first(parts), .shape = std::move(shape)};
}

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
  const Layer layer{.shards = 1024, .bytes = (512 << 10) - 16};
  for (const Vector& vector : vectors) {
    const Hash item = Hash::of(vector.item);
    CHECK(layer.part_of(item) == vector.shard);
    CHECK(layer.bit_of(item, 0) == vector.first);
    CHECK(layer.bit_of(item, 1) == vector.second);
    CHECK(layer.bit_of(item, 12) == vector.last);
  }
}

TEST_CASE("bloom: a shape of format 1 keeps its text until it grows") {
  const parts::Layout layout = filter(6, "4080:13:1000:0:92");
  const Shape stored = Shape::of(layout).value();
  for (std::uint32_t part = 0; part < 6; ++part)
    CHECK(stored.is_used(part) == (part == 0 || part == 3 || part == 5));
  CHECK(stored.text(parts::PartSet::first(2)) == "4080:13:1000:0:b2");
  CHECK_THAT(stored.grown(4096).text(), Catch::Contains(":2:4096:920;6:4080:13:1000:244;"));
  CHECK_FALSE(Shape::of(filter(6, "4080:13:1000:1:92")).value().scales());
}

TEST_CASE("bloom: a shape's text is pinned, and a damaged one is no shape") {
  const parts::Layout layout = filter(3, "0.01:4:4096:5;1:140:8:100:100;0:668:10:400:400;2:2000:11:1600:969");
  const Shape shape = Shape::of(layout).value();
  CHECK(shape.text() == layout.shape);
  CHECK(shape.capacity() == 2100);
  REQUIRE(shape.tiers() == 2);
  CHECK(shape.tier(0).back().marker() == (144 + 668) * 8 - 1);
  CHECK(shape.tier(1).front().first_part == 1);

  for (const char* damaged :
       {"", "0:13:1000:0:00", "4080:0:1000:0:00", "4080:65:1000:0:00", "4080:13:1000:0:0", ";",
        "0.01:2:4096:00;5:64:8:9:9", "0.01:2:4096:00;0:64:8:9:9;6:64:8:9:9",
        "0.01:2:4096:00;6:64:8:9:9;0:64:8:9:9", "0.01:2:4096:00;6:64:8:9", "0.01:2:0:00;6:64:8:9:9",
        "nan:2:4096:00;6:64:8:9:9"}) {
    CAPTURE(damaged);
    CHECK_FALSE(Shape::of(filter(6, damaged)));
  }
}

TEST_CASE("bloom: however far a filter grows, it keeps to its error rate and to part_size") {
  const double rate = GENERATE(0.25, 0.01, 1e-9);
  const std::uint64_t capacity = GENERATE(1, 100, 1'000'000);
  const std::uint32_t expansion = GENERATE(1, 2, 32768);
  const std::uint64_t part_size = GENERATE(64 << 10, 512 << 10);
  CAPTURE(rate, capacity, expansion, part_size);
  Shape shape = Shape::reserved(capacity, rate, true, part_size).value();
  shape.expansion = expansion;
  while (shape.capacity() < 1'000'000'000) shape = shape.grown(0);
  double sum = 0;
  for (const Layer& layer : shape.layers) sum += layer.error_rate();
  CHECK(sum <= rate);
  CHECK(shape.longest_part() + 10 <= part_size);
  CHECK(shape.layers.size() < 70);
  const parts::Layout layout = filter(shape.parts(), shape.text());
  CHECK(Shape::of(layout).value().grown(0).text() == shape.grown(0).text());
}

TEST_CASE("bloom: a filter that nobody sized starts small, and takes 100 million items in six tiers") {
  config::Rule rule = usual_rule();
  Shape shape = Shape::of(rule);
  CHECK(shape.size() < 4096);
  while (shape.capacity() < 100'000'000) shape = shape.grown(0);
  CHECK(shape.tiers() == 6);
  CHECK(shape.size() < 512 << 20);

  rule.names_shards = true;
  CHECK(Shape::of(rule).parts() == 1024);
}

TEST_CASE("bloom: a reserved shape holds its capacity at its error rate, in parts of at most part_size") {
  const double rate = GENERATE(0.25, 0.01, 0.0005, 1e-9);
  const std::uint64_t capacity = GENERATE(1, 100, 123'456, 1 << 30);
  CAPTURE(rate, capacity);
  const Layer layer = Layer::fitting(capacity, rate, 512 << 10).value();
  CHECK(layer.bytes >= 64);
  CHECK(layer.bytes <= (512 << 10) - 16);
  CHECK(layer.room * layer.shards >= capacity);
  CHECK(layer.error_rate() <= rate);
  if (capacity > 100) CHECK(layer.error_rate() > 0.99 * rate);
}

TEST_CASE("bloom: no shape passes the limits") {
  CHECK_FALSE(Layer::fitting(1, 1e-20, 512 << 10));
  CHECK_FALSE(Layer::fitting(1, 0, 512 << 10));
  CHECK_FALSE(Layer::fitting(1 << 30, 0.01, 4096));
}

TEST_CASE("bloom: the smallest shards err as often as one big filter") {
  const Layer shape{.shards = 64, .bytes = 4080, .hashes = 13, .room = 2040};
  const std::uint64_t items = shape.shards * shape.bits() / 16;
  std::vector<char> bits(shape.shards * shape.bits());
  const auto visit = [&](const std::string& item, bool adds) {
    const Hash place = Hash::of(item);
    for (std::uint32_t hash = 0; hash < shape.hashes; ++hash) {
      char& bit = bits[shape.part_of(place) * shape.bits() + shape.bit_of(place, hash)];
      if (adds) bit = 1;
      if (bit == 0) return false;
    }
    return true;
  };
  for (std::uint64_t i = 0; i < items; ++i) visit("in" + std::to_string(i), true);
  int wrong = 0;
  for (int i = 0; i < 500'000; ++i) wrong += visit("out" + std::to_string(i), false) ? 1 : 0;
  CHECK(shape.error_rate() == Approx(0.00049).epsilon(0.01));
  // Three standard deviations.
  CHECK(wrong == Approx(245).margin(47));
}

}  // namespace
}  // namespace keyfan::bloom
