#include "config/values.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <string_view>

#include "config/words.hpp"

namespace keyfan::config {
namespace {

constexpr auto npos = std::string_view::npos;

struct Unit {
  std::string_view key;
  std::uint64_t factor;
};

/// The first spelling of each factor is the one that keyfan prints.
constexpr auto size_units = std::to_array<Unit>({
    {"GiB", 1 << 30},
    {"MiB", 1 << 20},
    {"KiB", 1 << 10},
    {"B", 1},  //
    {"gb", 1 << 30},
    {"mb", 1 << 20},
    {"kb", 1 << 10},
    {"bytes", 1},  //
    {"Gi", 1 << 30},
    {"Mi", 1 << 20},
    {"Ki", 1 << 10},
    {"byte", 1},  //
    {"g", 1'000'000'000},
    {"m", 1'000'000},
    {"k", 1000},
});

constexpr auto time_units = std::to_array<Unit>({
    {"h", 3'600'000},
    {"m", 60'000},
    {"s", 1000},
    {"ms", 1},  //
    {"hour", 3'600'000},
    {"minute", 60'000},
    {"second", 1000},
    {"millisecond", 1},  //
    {"hours", 3'600'000},
    {"minutes", 60'000},
    {"seconds", 1000},
    {"milliseconds", 1},  //
    {"min", 60'000},
    {"sec", 1000},
});

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Whether each comma is followed by exactly three digits.
bool commas_group_thousands(std::string_view number) {
  for (std::size_t at = number.find(','); at != npos; at = number.find(',', at + 1)) {
    if (std::min(number.find_first_not_of("0123456789", at + 1), number.size()) != at + 4) return false;
  }
  return true;
}

/// A number and the word after it. Every bound is far below 2^53, so a double is exact enough.
struct Quantity {
  double number = 0;
  bool has_point = false;
  std::string unit;  ///< In lower case.
};

std::optional<Quantity> parse_quantity(const Field& field) {
  const std::string whole = field.text();
  const std::string_view text = trim(whole);
  std::string number(text.substr(0, text.find_first_not_of("0123456789_,.")));
  Quantity quantity{.has_point = number.find('.') != npos,
                    .unit = lower_case(trim(text.substr(number.size())))};
  if (!commas_group_thousands(number) || (std::ranges::count(number, ',') == 1 && !quantity.unit.empty())) {
    field.reject("has an ambiguous comma; write 1.5 for a fraction, and 1500 or 1_500 for thousands");
  }
  std::erase_if(number, [](char c) { return c == '_' || c == ','; });
  const char* end = number.data() + number.size();
  const auto [stop, error] = std::from_chars(number.data(), end, quantity.number);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return quantity;
}

/// The quantity in the smallest of `units`, to the nearest whole one.
double scale(const Field& field, const Quantity& quantity, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    if (lower_case(unit.key) != quantity.unit) continue;
    if (unit.factor == 1 && quantity.has_point) field.reject("must be a whole number");
    return std::round(quantity.number * static_cast<double>(unit.factor));
  }
  field.reject("has an unknown unit; " + suggest(quantity.unit, keys_of(units)));
}

std::string text_in(std::span<const Unit> units, std::uint64_t value) {
  const auto unit = std::ranges::find_if(units, [&](const Unit& row) { return value % row.factor == 0; });
  return std::to_string(value / unit->factor).append(unit->key);
}

bool within(double value, std::uint64_t least, std::uint64_t most) {
  return value >= static_cast<double>(least) && value <= static_cast<double>(most);
}

std::uint32_t count_or_reject(const Field& field, std::uint32_t least, std::uint32_t most,
                              const std::string& alternative) {
  const auto quantity = parse_quantity(field);
  if (!quantity || quantity->has_point || !quantity->unit.empty() || !within(quantity->number, least, most)) {
    field.reject("must be a whole number from " + std::to_string(least) + " to " + std::to_string(most) +
                 alternative);
  }
  return static_cast<std::uint32_t>(quantity->number);
}

std::optional<bool> flag_named(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

bool is_ip_address(int family, const std::string& host) {
  in6_addr ignored{};
  return inet_pton(family, host.c_str(), &ignored) == 1;
}

bool is_host(const std::string& host) {
  if (host.find_first_not_of("0123456789.") == npos) return is_ip_address(AF_INET, host);
  if (host.starts_with('.') || host.find("..") != npos) return false;
  return host.size() <= 253 && std::ranges::all_of(host, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
         });
}

Address parse_address(const Field& field, std::string_view text) {
  // Not repeated in the message: a URL may hold a password.
  if (text.find_first_of("/@") != npos)
    field.fail(std::string(field.key()) + ": write host:port, not a URL or path");
  if (text.starts_with('-')) field.reject("starts with a dash; put a space after the dash of a list's item");
  const std::size_t colon = text.rfind(':');
  if (colon == npos || text.ends_with(']'))
    field.reject("has no port; write host:port, such as 127.0.0.1:7000");

  Address address{.host = std::string(text.substr(0, colon))};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, address.port);
  if (error != std::errc{} || stop != end || address.port == 0) field.reject("needs a port from 1 to 65535");

  std::string& host = address.host;
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    if (!is_ip_address(AF_INET6, host.substr(0, host.find('%'))))
      field.reject("has no IPv6 address in its [ ]");
  } else if (host.find(':') != npos) {
    field.reject("has several colons; separate addresses with commas, and write IPv6 as \"[::1]:7000\"");
  } else if (!is_host(host)) {
    field.reject("needs a host name or IP address before the port, such as 127.0.0.1 or 0.0.0.0");
  }
  return address;
}

}  // namespace

std::uint32_t read_count(const Field& field, std::uint32_t least, std::uint32_t most) {
  return count_or_reject(field, least, most, "");
}

std::uint32_t read_count_or_auto(const Field& field, std::uint32_t most) {
  return lower_case(field.text()) == "auto" ? 0 : count_or_reject(field, 1, most, ", or auto");
}

std::uint64_t read_size(const Field& field, std::uint64_t least, std::uint64_t most) {
  auto quantity = parse_quantity(field);
  if (quantity && quantity->unit.empty()) quantity->unit = "b";
  const double bytes = quantity ? scale(field, *quantity, size_units) : -1;
  if (!within(bytes, least, most))
    field.reject("must be a size from " + size_text(least) + " to " + size_text(most));
  return static_cast<std::uint64_t>(bytes);
}

std::chrono::milliseconds read_duration(const Field& field, std::chrono::milliseconds least,
                                        std::chrono::milliseconds most) {
  const auto quantity = parse_quantity(field);
  if (quantity && quantity->unit.empty()) {
    field.reject("is ambiguous without a unit; add s for seconds or ms for milliseconds");
  }
  const double count = quantity ? scale(field, *quantity, time_units) : -1;
  if (!within(count, least.count(), most.count())) {
    field.reject("must be a duration from " + duration_text(least) + " to " + duration_text(most));
  }
  return std::chrono::milliseconds(static_cast<std::int64_t>(count));
}

std::size_t read_choice(const Field& field, const std::vector<std::string_view>& choices) {
  const std::string word = lower_case(field.text());
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) field.reject("is not known; " + suggest(word, choices));
  return found - choices.begin();
}

Address read_address(const Field& field) {
  std::vector<Address> addresses = read_addresses(field);
  if (addresses.size() != 1) field.fail(std::string(field.key()) + " takes one address");
  return std::move(addresses.front());
}

std::optional<bool> as_flag(const Field& field) {
  return field.is_text() ? flag_named(field.text()) : std::nullopt;
}

bool read_flag(const Field& field) {
  const auto flag = flag_named(field.text());
  if (!flag) field.reject("must be true or false");
  return *flag;
}

std::string read_password(const Field& field) {
  std::string password = field.text();
  if (field.written() == quote(password) && (flag_named(password) || lower_case(password) == "none"))
    field.fail("password takes the password itself, as in `password: ${NAME}`; for none, remove this line");
  return password;
}

Address read_listen_address(const Field& field) {
  const std::string text(trim(field.text()));
  return parse_address(field, text.find_first_not_of("0123456789") == npos ? "127.0.0.1:" + text : text);
}

std::vector<Address> read_addresses(const Field& field) {
  std::vector<Address> addresses;
  for (const Field& item : field.items()) {
    const std::string text = item.text();
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view one = rest.substr(0, rest.find(','));
      addresses.push_back(parse_address(item, trim(one)));
      if (addresses.size() > 1000)
        item.fail(std::string(field.key()) + " lists over 1000 addresses; a few will do");
      rest.remove_prefix(std::min(one.size() + 1, rest.size()));
    }
  }
  if (addresses.empty()) field.fail(std::string(field.key()) + " needs at least one host:port");
  return addresses;
}

std::string size_text(std::uint64_t bytes) { return text_in(size_units, bytes); }

std::string duration_text(std::chrono::milliseconds duration) {
  return text_in(time_units, duration.count());
}

}  // namespace keyfan::config
