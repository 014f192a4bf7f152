#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/call.hpp"

// What SETBIT, GETBIT and BITFIELD ask for, and its arithmetic.
namespace keyfan::chunked {

/// One operation of a BITFIELD.
struct Field {
  enum class Action : std::uint8_t { get, set, add };
  enum class Overflow : std::uint8_t { wrap, saturate, fail };

  [[nodiscard]] bool writes() const { return action != Action::get; }
  /// Its bytes.
  [[nodiscard]] std::uint64_t begin() const { return offset / 8; }
  [[nodiscard]] std::uint64_t end() const { return (offset + width + 7) / 8; }

  /// The number that the low `width` bits stand for.
  [[nodiscard]] std::int64_t number_from(std::uint64_t bits) const;
  /// Runs it on a copy of its bytes, and gives its reply.
  std::optional<std::int64_t> apply(std::string& bytes) const;
  /// Adds its words, with `place` for its offset.
  void spell(std::uint64_t place, std::vector<std::string>& words) const;

  Action action = Action::get;
  Overflow overflow = Overflow::wrap;
  bool is_signed = false;
  unsigned width = 1;
  std::uint64_t offset = 0;
  std::int64_t operand = 0;
};

struct FieldRequest {
  /// How long it leaves the string, at least.
  [[nodiscard]] std::uint64_t reach() const;

  std::vector<Field> fields;
  bool one_bit = false;    ///< SETBIT or GETBIT, whose reply is no array.
  std::string_view error;  ///< Redis's, if the words are wrong; then there are no fields.
};

FieldRequest read_fields(const Call& call);

inline bool bit_at(std::string_view bytes, std::uint64_t bit) {
  return (static_cast<unsigned char>(bytes[bit / 8]) & 0x80U >> bit % 8) != 0;
}

}  // namespace keyfan::chunked
