#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/field.hpp"
#include "config/settings.hpp"

namespace keyfan::config {

// Each reader returns a value within its inclusive bounds, or throws Error.

std::uint32_t read_count(const Field& field, std::uint32_t least, std::uint32_t most);
/// A count from 1, or 0 for `auto`.
std::uint32_t read_count_or_auto(const Field& field, std::uint32_t most);
/// Bytes, with the units of redis.conf and their IEC spellings.
std::uint64_t read_size(const Field& field, std::uint64_t least, std::uint64_t most);
std::chrono::milliseconds read_duration(const Field& field, std::chrono::milliseconds least,
                                        std::chrono::milliseconds most);
bool read_flag(const Field& field);
/// Nothing unless the value is a flag: for a setting that takes one in place of its details.
std::optional<bool> as_flag(const Field& field);
std::string read_password(const Field& field);
/// The place of the value among `choices`, in any letter case.
std::size_t read_choice(const Field& field, const std::vector<std::string_view>& choices);
/// One `host:port`.
Address read_address(const Field& field);
/// `host:port`, or a bare port on loopback.
Address read_listen_address(const Field& field);
/// One or more `host:port`, as a list or separated by commas.
std::vector<Address> read_addresses(const Field& field);

/// The value in the largest unit that shows it exactly; the readers accept it.
std::string size_text(std::uint64_t bytes);
std::string duration_text(std::chrono::milliseconds duration);

}  // namespace keyfan::config
