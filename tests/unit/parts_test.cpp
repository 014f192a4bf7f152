// These vectors pin stored format 1. A change that fails one makes existing data unreadable.

#include <algorithm>
#include <array>
#include <catch2/catch.hpp>

#include "parts/descriptor.hpp"
#include "parts/fences.hpp"

namespace keyfan::parts {
namespace {

Layout example() {
  return {Kind::hash, 7, Id{0x0123456789abcdef}, cluster::Slot{12182}, PartSet::first(16), ""};
}

std::string normal(std::string_view text) {
  const auto parts = PartSet::parse(text);
  return parts ? parts->text() : "invalid";
}

std::string reread(std::string_view text) {
  const auto descriptor = Descriptor::parse(text);
  return descriptor ? descriptor->text() : "invalid";
}

TEST_CASE("parts: names start with the rule's number and land in their slots") {
  const Layout layout = example();
  CHECK(layout.name(0) == "keyfan:7:{43681}:0123456789abcdef:0");
  CHECK(layout.name(1) == "keyfan:7:{17238}:0123456789abcdef:1");
  CHECK(layout.name(65535) == "keyfan:7:{15309}:0123456789abcdef:65535");
  const std::string part = layout.name(1);
  CHECK(gate_keys(layout, 1) == std::vector{part, part + ":aside", part + ":gate", part + ":log"});
  CHECK(id_in(part + ":gate") == layout.id);
  CHECK_FALSE(id_in(never_key(layout.start)));

  std::size_t misplaced = 0;
  for (std::uint32_t i = 0; i < cluster::slot_count; ++i)
    misplaced += cluster::number_of(cluster::slot_of(layout.name(i))) == (12182 + i * 10125) % 16384 ? 0 : 1;
  CHECK(misplaced == 0);
}

TEST_CASE("parts: any number of parts lies evenly on three nodes") {
  Layout layout = example();
  layout.start = cluster::slot_numbered(GENERATE(0, 5460, 12182));
  std::array<int, 3> counts{};
  int excess = 0;
  for (int part = 0; part < 1024; ++part) {
    ++counts.at(cluster::number_of(layout.slot(part)) * 3 / cluster::slot_count);
    excess = std::max(excess, std::ranges::max(counts) - (part + 1) * 35 / 100);
  }
  CHECK(excess <= 2);
}

TEST_CASE("parts: elements go to buckets by unsigned XXH3") {
  const auto [element, hash] = GENERATE(table<std::string, std::uint64_t>({
      {"", 0x2d06800538d394c2},
      {"a", 0xe6c632b61e964e1f},
      {"user:1000", 0xfb6841b2068c0c9f},
      {"\xff\xfe", 0x56e8c7c3d388c786},
      {std::string(300, 'x'), 0xa5d1b4607dc83554},
  }));
  for (const std::uint32_t count : {1, 16, 10'000, 65'536}) CHECK(bucket_of(element, count) == hash % count);
}

TEST_CASE("parts: a set of parts is written as merged ranges") {
  CHECK(PartSet{}.text() == "-");
  CHECK(normal("-") == "-");
  CHECK(normal("40,8-15,0-7") == "0-15,40");
  CHECK(normal("1,3,5,0-9") == "0-9");
  CHECK(normal("4294967295,4294967294") == "4294967294-4294967295");
  for (const char* text : {"5-3", "a", "1,,2", "4294967296"}) CHECK(normal(text) == "invalid");

  PartSet parts = PartSet::first(2);
  parts.add(40);
  CHECK(parts.list() == std::vector<std::uint32_t>{0, 1, 40});
  CHECK(parts.size() == 3);
  CHECK(parts.contains(40));
  CHECK_FALSE(parts.contains(2));
}

TEST_CASE("parts: layouts and descriptors have a fixed text") {
  const std::string layout = "hash/7/0123456789abcdef/12182/0-15/";
  const std::string other = "string/7/00000000000000ff/3/0,9/shape";
  CHECK(example().text() == layout);
  CHECK(Layout::parse(layout) == example());
  CHECK(descriptor_field == "keyfan:descriptor");

  const Descriptor moving{.state = State::moving,
                          .layout = example(),
                          .revision = 2,
                          .generation = 3,
                          .expires = node_time(4),
                          .move = 5,
                          .deadline = node_time(6),
                          .target = Layout::parse(other)};
  CHECK(moving.text() ==
        "1 moving " + layout + " revision=2 generation=3 expires=4 move=5 deadline=6 target=" + other);

  const std::string rest = layout + " revision=0 generation=9";
  const std::array valid{moving.text(), "1 stable " + rest, "1 aborting " + rest + " move=5",
                         "1 dying " + rest + " successor=" + other + " successor_expires=8",
                         "1 dying " + rest + " plain_successor=" + other};
  for (const std::string& text : valid) CHECK(reread(text) == text);

  const std::array invalid{"2 stable " + rest,
                           "1 resting " + rest,
                           "1 stable " + rest + " colour=red",
                           "1 stable " + rest + " move=x",
                           std::string{"1 stable hash/7/ff/0/0/"},
                           std::string{"1 stable hash/7/0123456789abcdef/16384/0/"}};
  for (const std::string& text : invalid) CHECK(reread(text) == "invalid");
}

}  // namespace
}  // namespace keyfan::parts
