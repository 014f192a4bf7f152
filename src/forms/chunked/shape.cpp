#include "forms/chunked/shape.hpp"

#include <algorithm>

#include "resp/words.hpp"

namespace keyfan::chunked {

std::optional<Shape> Shape::parse(std::string_view text) {
  const auto number = [&] { return resp::to_number<std::uint64_t>(resp::next_word(text, ':')); };
  Shape shape;
  shape.raw = text.starts_with("raw:");
  if (shape.raw) resp::next_word(text, ':');
  shape.span = number().value_or(0);
  if (shape.span == 0) return std::nullopt;
  if (shape.raw) return shape;

  const auto length = number();
  const auto stamp = number();
  auto blank = parts::PartSet::parse(resp::next_word(text, ':'));
  const auto lock = number();
  if (!length || !stamp || !blank || !lock) return std::nullopt;
  shape.length = *length;
  shape.stamp = *stamp;
  shape.blank = std::move(*blank);
  shape.locked_until = parts::node_time(static_cast<std::int64_t>(*lock));
  while (!text.empty()) {
    std::string_view change = resp::next_word(text, ',');
    const auto position = resp::to_number<std::uint64_t>(resp::next_word(change, '='));
    if (!position) return std::nullopt;
    shape.changes.push_back({*position, change == "1"});
  }
  return shape;
}

std::string Shape::text() const {
  if (raw) return "raw:" + std::to_string(span);
  std::string text = std::to_string(span) + ':' + std::to_string(length) + ':' + std::to_string(stamp) + ':' +
                     blank.text() + ':' + std::to_string(parts::millis_of(locked_until));
  char separator = ':';
  for (const BitChange& change : changes) {
    text += separator + std::to_string(change.position) + (change.on ? "=1" : "=0");
    separator = ',';
  }
  return text;
}

Piece Shape::piece_at(std::uint64_t begin, std::uint64_t end) const {
  const std::uint32_t part = part_of(begin);
  return {part, begin, raw ? end : std::min(end, start_of(part + 1))};
}

}  // namespace keyfan::chunked
