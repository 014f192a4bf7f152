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

constexpr std::size_t stride = 8;
using Shares = std::array<std::array<std::uint16_t, 256>, stride>;

/// The CRC of each byte with 0 to 7 zeros after it. A CRC is the XOR of its bytes' shares, so eight can be
/// looked up side by side, where the library's loop waits for each byte in turn.
Shares make_shares() {
  Shares shares{};
  for (std::size_t byte = 0; byte < shares[0].size(); ++byte) {
    boost::crc_xmodem_t crc;
    for (std::size_t zeros = 0; zeros < stride; ++zeros) {
      crc.process_byte(static_cast<unsigned char>(zeros == 0 ? byte : 0));
      shares[zeros][byte] = crc.checksum();
    }
  }
  return shares;
}

std::uint16_t crc_of(std::string_view text) {
  static const Shares shares = make_shares();
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  std::uint16_t crc = 0;
  const std::size_t odd = text.size() % stride;
  for (std::size_t at = 0; at < odd; ++at) crc ^= shares[odd - 1 - at][byte(at)];
  for (std::size_t at = odd; at < text.size(); at += stride) {
    crc = shares[7][byte(at) ^ (crc >> 8)] ^ shares[6][byte(at + 1) ^ (crc & 0xff)] ^
          shares[5][byte(at + 2)] ^ shares[4][byte(at + 3)] ^ shares[3][byte(at + 4)] ^
          shares[2][byte(at + 5)] ^ shares[1][byte(at + 6)] ^ shares[0][byte(at + 7)];
  }
  return crc;
}

}  // namespace

Slot slot_of(std::string_view key) {
  if (const std::size_t open = key.find('{'); open != std::string_view::npos) {
    const std::size_t close = key.find('}', open + 1);
    if (close != std::string_view::npos && close > open + 1) key = key.substr(open + 1, close - open - 1);
  }
  return slot_numbered(crc_of(key));
}

std::string_view tag_for(Slot slot) {
  static const std::array<Tag, slot_count> tags = make_tags();
  const Tag& tag = tags[number_of(slot)];
  return {tag.digits.data(), tag.size};
}

}  // namespace keyfan::cluster
