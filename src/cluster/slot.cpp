#include "cluster/slot.hpp"

#include <array>
#include <boost/crc.hpp>
#include <charconv>

namespace keyfan::cluster {
namespace {

struct Tag {
  std::array<char, 7> digits{};
  std::uint8_t size = 0;
};

std::array<Tag, slot_count> make_tags() {
  std::array<Tag, slot_count> tags{};
  std::size_t found = 0;
  for (std::uint32_t number = 0; found < slot_count; ++number) {
    Tag tag;
    char* const start = tag.digits.data();
    tag.size = static_cast<std::uint8_t>(std::to_chars(start, start + tag.digits.size(), number).ptr - start);
    Tag& place = tags[number_of(slot_of({start, tag.size}))];
    if (place.size > 0) continue;
    place = tag;
    ++found;
  }
  return tags;
}

}  // namespace

Slot slot_of(std::string_view key) {
  if (const std::size_t open = key.find('{'); open != std::string_view::npos) {
    const std::size_t close = key.find('}', open + 1);
    if (close != std::string_view::npos && close > open + 1) key = key.substr(open + 1, close - open - 1);
  }
  boost::crc_xmodem_t crc;
  crc.process_bytes(key.data(), key.size());
  return slot_numbered(crc.checksum());
}

std::string_view tag_for(Slot slot) {
  static const std::array<Tag, slot_count> tags = make_tags();
  const Tag& tag = tags[number_of(slot)];
  return {tag.digits.data(), tag.size};
}

}  // namespace keyfan::cluster
