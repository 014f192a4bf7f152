#include "resp/framer.hpp"

#include "resp/length.hpp"
#include "resp/words.hpp"

namespace keyfan::resp {
namespace {

constexpr std::int64_t largest_length = std::int64_t{1} << 40;
constexpr std::size_t longest_header = 24;

}  // namespace

Framer::Outcome Framer::scan(std::string_view input) {
  const char* at = input.data();
  if (position_ == 0 && input.starts_with('$')) {
    const std::size_t length = take_usual_length(at, input.data() + input.size());
    const std::size_t size = static_cast<std::size_t>(at - input.data()) + length + 2;
    if (length > 0 && size <= input.size()) return {Status::complete, size};
  }
  return scan_any(input);
}

Framer::Outcome Framer::scan_any(std::string_view input) {
  while (missing_ > 0) {
    if (position_ >= input.size()) return {Status::incomplete, position_};
    const char type = input[position_];
    if (const char* at = &input[position_]; type == '$') {
      if (const std::size_t length = take_usual_length(at, input.data() + input.size())) {
        position_ = static_cast<std::size_t>(at - input.data()) + length + 2;
        --missing_;
        continue;
      }
    }
    switch (type) {
      case '+':
      case '-':
      case ':':
      case '_':
      case ',':
      case '#':
      case '(': {
        const std::size_t end = input.find('\n', position_);
        if (end == std::string_view::npos) return {Status::incomplete, 0};
        if (input[end - 1] != '\r') return {Status::broken, 0};
        position_ = end + 1;
        --missing_;
        continue;
      }
      case '$':
      case '=':
      case '!':
      case '*':
      case '~':
      case '>':
      case '%':
      case '|':
        break;
      default:
        return {Status::broken, 0};
    }
    std::size_t end = position_ + 1;
    while (end < input.size() && input[end] != '\r' && end - position_ < longest_header) ++end;
    if (end + 1 >= input.size()) return {Status::incomplete, 0};
    const auto length = to_number<std::int64_t>(input.substr(position_ + 1, end - position_ - 1));
    if (!length || *length < -1 || *length > largest_length || input[end + 1] != '\n') {
      return {Status::broken, 0};
    }
    position_ = end + 2;
    if (type != '|') --missing_;  // An attribute only precedes the reply that it describes.
    if (*length < 0) continue;
    if (type == '$' || type == '=' || type == '!') {
      position_ += *length + 2;
    } else {
      missing_ += type == '%' || type == '|' ? 2 * *length : *length;
    }
  }
  const std::size_t size = position_;
  if (size > input.size()) return {Status::incomplete, size};
  *this = {};
  return {Status::complete, size};
}

Collection open_collection(std::string_view frame) {
  const std::size_t end = frame.find('\r');
  const std::size_t count = to_number<std::size_t>(frame.substr(1, end - 1)).value_or(0);
  return {frame[0] == '%' ? 2 * count : count, frame.substr(end + 2)};
}

std::vector<std::string_view> elements(std::string_view frame) {
  auto [count, body] = open_collection(frame);
  std::vector<std::string_view> frames;
  while (frames.size() < count && !body.empty()) {
    frames.push_back(body.substr(0, Framer{}.scan(body).size));
    body.remove_prefix(frames.back().size());
  }
  return frames;
}

std::string_view payload(std::string_view frame) {
  if (is_null(frame)) return {};
  const std::size_t start = frame[0] == '$' || frame[0] == '=' ? frame.find('\n') + 1 : 1;
  return frame.substr(start, frame.size() - start - 2);
}

}  // namespace keyfan::resp
