#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace keyfan::test {

struct Nil {};
inline constexpr Nil nil;

/// One RESP2 or RESP3 reply. Two replies are equal only if they are the same on the wire; comparisons with
/// a number, a string or `nil` accept every form of one:
///
///     CHECK(client("HSET", "k", "f", 1) == 1);
///     CHECK(client("TYPE", "k") == "hash");
///     CHECK(client("HMGET", "k", "f", "g") == array("1", nil));
///     CHECK(client("GET", "k").is_error("WRONGTYPE"));
struct Reply {
  enum class Type : char {
    status = '+',
    error = '-',
    integer = ':',
    bulk = '$',
    array = '*',
    null = '_',
    real = ',',
    boolean = '#',
    big_number = '(',
    verbatim = '=',
    map = '%',
    set = '~',
    push = '>',
    null_bulk = 'b',   ///< RESP2's $-1
    null_array = 'a',  ///< RESP2's *-1
  };

  Type type = Type::null;
  /// The payload of anything but an aggregate, numbers included.
  std::string text;
  /// A map's keys and values alternate.
  std::vector<Reply> elements;

  bool is_nil() const;
  bool is_error(std::string_view prefix = "") const {
    return type == Type::error && text.starts_with(prefix);
  }
  bool contains(std::string_view part) const { return text.find(part) != std::string::npos; }

  // These throw, showing the reply, if it has another shape.
  std::int64_t integer() const;
  std::size_t size() const;
  const Reply& operator[](std::size_t index) const;
  std::vector<std::string> strings() const;
  std::vector<std::string> sorted_strings() const;
  /// A map, or an array of alternating names and values.
  std::map<std::string, std::string> pairs() const;

  bool operator==(const Reply& other) const;
  bool operator==(Nil) const { return is_nil(); }
  bool operator==(std::int64_t number) const { return type == Type::integer && integer() == number; }
  /// True for any kind of string with this text, and never for an error or an integer.
  bool operator==(std::string_view string) const;
};

/// One line, with unprintable bytes escaped and long values cut short.
std::string to_string(const Reply& reply);
std::string quote(std::string_view bytes);
std::ostream& operator<<(std::ostream& stream, const Reply& reply);
std::ostream& operator<<(std::ostream& stream, Nil);

Reply status(std::string_view text);
Reply error(std::string_view text);

/// An expected array. Strings become bulk strings, and `nil` stands for the null of either protocol.
struct Array {
  std::vector<Reply> elements;

  void add(const Reply& reply) { elements.push_back(reply); }
  void add(const Array& nested) { elements.push_back({Reply::Type::array, "", nested.elements}); }
  void add(Nil) { elements.emplace_back(); }
  void add(std::string_view text) { elements.push_back({Reply::Type::bulk, std::string(text), {}}); }
  template <typename Integer>
  requires std::is_integral_v<Integer>
  void add(Integer number) { elements.push_back({Reply::Type::integer, std::to_string(number), {}}); }
};

template <typename... Elements>
Array array(const Elements&... elements) {
  Array result;
  (result.add(elements), ...);
  return result;
}

/// Compares element by element and in order; RESP3's sets, maps and pushes count as arrays.
bool operator==(const Reply& reply, const Array& expected);
std::ostream& operator<<(std::ostream& stream, const Array& expected);

}  // namespace keyfan::test
