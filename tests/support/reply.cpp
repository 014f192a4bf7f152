#include "support/reply.hpp"

#include <algorithm>
#include <ostream>
#include <stdexcept>

namespace keyfan::test {
namespace {

using Type = Reply::Type;

constexpr std::size_t most_bytes_shown = 300;
constexpr std::size_t most_elements_shown = 100;

bool is_aggregate(const Reply& reply) {
  return reply.type == Type::array || reply.type == Type::map || reply.type == Type::set ||
         reply.type == Type::push;
}

void expect(bool holds, const char* what, const Reply& reply) {
  if (!holds)
    throw std::runtime_error(std::string("expected ") + what + ", but the reply is " + to_string(reply));
}

bool matches(const Reply& reply, const Reply& expected) {
  if (expected.is_nil()) return reply.is_nil();
  if (expected.type == Type::bulk) return reply == expected.text;
  if (expected.type != Type::array) return reply == expected;
  return is_aggregate(reply) && std::ranges::equal(reply.elements, expected.elements, matches);
}

}  // namespace

bool Reply::is_nil() const {
  return type == Type::null || type == Type::null_bulk || type == Type::null_array;
}

std::int64_t Reply::integer() const {
  expect(type == Type::integer, "an integer", *this);
  return std::stoll(text);
}

std::size_t Reply::size() const {
  expect(is_aggregate(*this), "an aggregate", *this);
  return elements.size();
}

const Reply& Reply::operator[](std::size_t index) const {
  expect(index < size(), "more elements", *this);
  return elements[index];
}

std::vector<std::string> Reply::strings() const {
  std::vector<std::string> result;
  result.reserve(size());
  for (const Reply& element : elements) {
    expect(!is_aggregate(element) && !element.is_nil() && !element.is_error(), "only strings", *this);
    result.push_back(element.text);
  }
  return result;
}

std::vector<std::string> Reply::sorted_strings() const {
  std::vector<std::string> result = strings();
  std::ranges::sort(result);
  return result;
}

std::map<std::string, std::string> Reply::pairs() const {
  expect(size() % 2 == 0, "pairs", *this);
  std::map<std::string, std::string> result;
  for (std::size_t i = 0; i < elements.size(); i += 2) {
    expect(result.emplace(elements[i].text, elements[i + 1].text).second, "distinct names", *this);
  }
  return result;
}

bool Reply::operator==(const Reply& other) const = default;

bool Reply::operator==(std::string_view string) const {
  const bool is_string = type == Type::status || type == Type::bulk || type == Type::verbatim ||
                         type == Type::real || type == Type::big_number;
  return is_string && text == string;
}

std::string quote(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result = "\"";
  for (const unsigned char byte : bytes.substr(0, most_bytes_shown)) {
    if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') {
      result += static_cast<char>(byte);
    } else {
      result += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
  }
  result += '"';
  if (bytes.size() > most_bytes_shown) result += "... (" + std::to_string(bytes.size()) + " bytes)";
  return result;
}

std::string to_string(const Reply& reply) {
  if (reply.type == Type::null) return "nil";
  if (reply.type == Type::null_bulk) return "$nil";
  if (reply.type == Type::null_array) return "*nil";
  if (reply.type == Type::bulk || reply.type == Type::verbatim) return quote(reply.text);
  std::string result(1, static_cast<char>(reply.type));
  if (!is_aggregate(reply)) return result + reply.text;

  result += '[';
  for (std::size_t i = 0; i < std::min(reply.elements.size(), most_elements_shown); ++i) {
    if (i > 0) result += ", ";
    result += to_string(reply.elements[i]);
  }
  if (reply.elements.size() > most_elements_shown) {
    result += ", ... (" + std::to_string(reply.elements.size()) + " elements)";
  }
  return result + ']';
}

std::ostream& operator<<(std::ostream& stream, const Reply& reply) { return stream << to_string(reply); }
std::ostream& operator<<(std::ostream& stream, Nil) { return stream << "nil"; }

Reply status(std::string_view text) { return {Type::status, std::string(text), {}}; }
Reply error(std::string_view text) { return {Type::error, std::string(text), {}}; }

bool operator==(const Reply& reply, const Array& expected) {
  return matches(reply, {Type::array, "", expected.elements});
}

std::ostream& operator<<(std::ostream& stream, const Array& expected) {
  return stream << Reply{Type::array, "", expected.elements};
}

}  // namespace keyfan::test
