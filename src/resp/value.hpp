#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>
#include "io/failure.hpp"

namespace keyfan::resp {

/// A RESP2 reply that the proxy has to look into.
struct Value {
  enum class Type : std::uint8_t { null, integer, text, error, array };

  /// A complete frame, read by hiredis. One that it cannot read gives an error value.
  static Value parse(std::string_view frame);

  [[nodiscard]] bool is_null() const { return type == Type::null; }
  [[nodiscard]] bool is_error() const { return type == Type::error; }
  [[nodiscard]] io::Fault fault() const { return is_error() ? io::Fault::of(text) : io::Fault{}; }
  [[nodiscard]] bool is_wrong_type() const { return fault().is_wrong_type(); }
  [[nodiscard]] bool is_forbidden() const { return fault().is_forbidden(); }
  /// An element; null if there is no such element.
  const Value& operator[](std::size_t index) const;
  /// In an array of names and values, the value of `name`; null if there is none.
  [[nodiscard]] const Value& field(std::string_view name) const;

  Type type = Type::null;
  std::int64_t integer = 0;
  std::string text;
  std::vector<Value> items;
};

}  // namespace keyfan::resp
