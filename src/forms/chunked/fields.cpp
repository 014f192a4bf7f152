#include "forms/chunked/fields.hpp"

#include <algorithm>
#include <array>

#include "forms/chunked/shape.hpp"

namespace keyfan::chunked {
namespace {

using Action = Field::Action;
using Overflow = Field::Overflow;

constexpr std::array<std::string_view, 3> action_names{"get", "set", "incrby"};
constexpr std::array<std::string_view, 3> overflow_names{"wrap", "sat", "fail"};
constexpr std::string_view bad_offset = "ERR bit offset is not an integer or out of range";

template <class Enum>
std::optional<Enum> named(const std::array<std::string_view, 3>& names, std::string_view word) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (resp::is(word, names[i])) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

/// `unit` is what a leading `#` multiplies by; 0 allows none. The product wraps, as it does in Redis.
bool read_offset(std::string_view word, unsigned unit, Field& field) {
  const bool scaled = unit > 0 && word.starts_with('#');
  const auto number = resp::to_integer(word.substr(scaled ? 1 : 0));
  if (!number) return false;
  field.offset = static_cast<std::uint64_t>(*number) * (scaled ? unit : 1);
  return field.offset / 8 < longest_string;
}

bool read_type(std::string_view word, Field& field) {
  field.is_signed = word.starts_with('i');
  if (!field.is_signed && !word.starts_with('u')) return false;
  const std::int64_t width = resp::to_integer(word.substr(1)).value_or(0);
  field.width = static_cast<unsigned>(width);
  return width >= 1 && width <= (field.is_signed ? 64 : 63);
}

FieldRequest read_bit(resp::Words words) {
  Field field;
  if (!read_offset(words[2], 0, field)) return {.error = bad_offset};
  if (words.size() > 3) {
    if (words[3] != "0" && words[3] != "1") return {.error = "ERR bit is not an integer or out of range"};
    field.action = Action::set;
    field.operand = words[3] == "1" ? 1 : 0;
  }
  return {.fields = {field}, .one_bit = true};
}

}  // namespace

std::int64_t Field::number_from(std::uint64_t bits) const {
  const unsigned spare = 64 - width;
  return is_signed ? static_cast<std::int64_t>(bits << spare) >> spare
                   : static_cast<std::int64_t>(bits << spare >> spare);
}

std::optional<std::int64_t> Field::apply(std::string& bytes) const {
  std::uint64_t bits = 0;
  for (unsigned i = 0; i < width; ++i) bits = bits << 1 | (bit_at(bytes, offset % 8 + i) ? 1 : 0);
  const std::int64_t old = number_from(bits);
  if (!writes()) return old;

  const auto highest = static_cast<std::int64_t>((std::uint64_t{1} << (is_signed ? width - 1 : width)) - 1);
  const std::int64_t lowest = is_signed ? -highest - 1 : 0;
  std::int64_t result = 0;
  const bool wrapped = __builtin_add_overflow(action == Action::add ? old : 0, operand, &result);
  // To SET, a negative number for an unsigned field is a huge one.
  const bool huge = action == Action::set && !is_signed && operand < 0;
  const bool above = wrapped ? operand > 0 : huge || result > highest;
  if (above || wrapped || result < lowest) {
    if (overflow == Overflow::fail) return std::nullopt;
    // Redis's own test wraps around for the most negative operands of a signed SET, and takes them as too
    // high.
    std::int64_t room = 0;
    const bool taken_as_high =
        action == Action::set && is_signed && __builtin_sub_overflow(highest, operand, &room);
    if (overflow == Overflow::saturate) result = above || taken_as_high ? highest : lowest;
  }
  bits = static_cast<std::uint64_t>(result);
  for (unsigned i = 0; i < width; ++i) {
    const std::uint64_t bit = offset % 8 + i;
    if (bit_at(bytes, bit) != ((bits >> (width - 1 - i) & 1) != 0))
      bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ 0x80 >> bit % 8);
  }
  return action == Action::set ? old : number_from(bits);
}

void Field::spell(std::uint64_t place, std::vector<std::string>& words) const {
  if (writes()) {
    words.emplace_back("overflow");
    words.emplace_back(overflow_names[static_cast<std::size_t>(overflow)]);
  }
  words.emplace_back(action_names[static_cast<std::size_t>(action)]);
  words.push_back((is_signed ? 'i' : 'u') + std::to_string(width));
  words.push_back(std::to_string(place));
  if (writes()) words.push_back(std::to_string(operand));
}

std::uint64_t FieldRequest::reach() const {
  std::uint64_t end = 0;
  for (const Field& field : fields) {
    if (field.writes()) end = std::max(end, field.end());
  }
  return end;
}

FieldRequest read_fields(const Call& call) {
  if (!call.spec->name.starts_with("bitfield")) return read_bit(call.words);
  FieldRequest request;
  Overflow overflow = Overflow::wrap;
  for (resp::Words rest = call.words.subspan(2); !rest.empty();) {
    if (resp::is(rest[0], "overflow") && rest.size() >= 2) {
      const auto chosen = named<Overflow>(overflow_names, rest[1]);
      if (!chosen) return {.error = "ERR Invalid OVERFLOW type specified"};
      overflow = *chosen;
      rest = rest.subspan(2);
      continue;
    }
    const auto action = named<Action>(action_names, rest[0]);
    const std::size_t size = action == Action::get ? 3 : 4;
    if (!action || rest.size() < size) return {.error = resp::syntax_error};
    Field field{.action = *action, .overflow = overflow};
    if (!read_type(rest[1], field))
      return {.error =
                  "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but "
                  "i64 is."};
    if (!read_offset(rest[2], field.width, field)) return {.error = bad_offset};
    if (field.writes()) {
      const auto operand = resp::to_integer(rest[3]);
      if (!operand) return {.error = resp::not_an_integer};
      field.operand = *operand;
    }
    request.fields.push_back(field);
    rest = rest.subspan(size);
  }
  if (call.spec->read_only && request.reach() > 0)
    return {.error = "ERR BITFIELD_RO only supports the GET subcommand"};
  return request;
}

}  // namespace keyfan::chunked
