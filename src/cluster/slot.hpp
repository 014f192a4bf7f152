#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace keyfan::cluster {

enum class Slot : std::uint16_t {};
constexpr std::size_t slot_count = 16384;

constexpr std::size_t number_of(Slot slot) { return static_cast<std::size_t>(slot); }
/// Wraps around.
constexpr Slot slot_numbered(std::uint64_t number) { return static_cast<Slot>(number % slot_count); }

/// As CLUSTER KEYSLOT, hash tags included.
Slot slot_of(std::string_view key);

/// A hash tag that lands in `slot`: the smallest number that does, in decimal. Stored format.
std::string_view tag_for(Slot slot);

}  // namespace keyfan::cluster
