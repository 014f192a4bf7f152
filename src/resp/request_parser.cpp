#include "resp/request_parser.hpp"

#include <cctype>
#include <limits>
#include <optional>
#include <utility>

#include "resp/length.hpp"
#include "resp/writer.hpp"

namespace keyfan::resp {
namespace {

using Status = RequestParser::Status;
using Parsed = RequestParser::Parsed;
constexpr auto npos = std::string_view::npos;

Status broken(Parsed& parsed, std::string_view cause) {
  parsed.text = "ERR Protocol error: " + std::string{cause};
  return Status::broken;
}

Status bad_length(Parsed& parsed, const std::string& kind, bool unauthenticated, std::int64_t length,
                  std::int64_t usual_limit) {
  const bool needs_auth = unauthenticated && length >= 0 && length <= usual_limit;
  return broken(parsed, (needs_auth ? "unauthenticated " : "invalid ") + kind + " length");
}

/// Beyond every limit.
constexpr std::int64_t no_number = std::numeric_limits<std::int64_t>::max();

/// The number on a `*` or `$` line, and where the next line starts: 0 if this one has not all arrived.
struct Header {
  std::int64_t number = no_number;
  std::size_t next = 0;
};

Header read_header(std::string_view input, std::size_t start) {
  const char* at = input.data() + start;
  if (const std::size_t length = take_usual_length(at, input.data() + input.size()))
    return {static_cast<std::int64_t>(length), static_cast<std::size_t>(at - input.data())};
  const std::size_t end = input.find('\r', start);
  if (end == npos || end + 1 >= input.size()) return {};
  // Redis skips the byte after CR unseen, and so would the node: both must find the same words.
  return {to_integer(input.substr(start + 1, end - start - 1)).value_or(no_number), end + 2};
}

/// Reads a request that is all there and has only usual headers. False for any other.
bool parse_usual(std::string_view input, Parsed& parsed, const RequestLimits& limits) {
  const char* at = input.data();
  const char* const end = at + input.size();
  const std::size_t count = take_usual_length(at, end);
  if (count == 0 || count > input.size() || std::cmp_greater(count, limits.words)) return false;
  parsed.words.resize(count);
  for (std::string_view& word : parsed.words) {
    if (at == end || *at != '$') return false;
    const std::size_t size = take_usual_length(at, end);
    if (size == 0 || std::cmp_greater(size + 2, end - at) || std::cmp_greater(size, limits.word_size))
      return false;
    word = {at, size};
    at += size + 2;
  }
  parsed.size = static_cast<std::size_t>(at - input.data());
  return true;
}

bool is_space(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

/// Takes one escape, after its backslash, off the front of `line`.
char take_escape(std::string_view& line) {
  if (line.size() >= 3 && line[0] == 'x') {
    if (const auto byte = to_number<unsigned char>(line.substr(1, 2), 16)) {
      line.remove_prefix(3);
      return static_cast<char>(*byte);
    }
  }
  const char c = line[0];
  line.remove_prefix(1);
  const std::size_t known = std::string_view{"nrtba"}.find(c);
  return known == npos ? c : "\n\r\t\b\a"[known];
}

/// Takes one word off the front of `line`. Nothing if its quotes do not close, or text follows them.
std::optional<std::string> take_word(std::string_view& line) {
  std::string word;
  char quote = 0;
  while (!line.empty()) {
    const char c = line[0];
    line.remove_prefix(1);
    if (quote == 0) {
      if (c == ' ' || c == '\t' || c == '\r') break;
      if (c == '"' || c == '\'') {
        quote = c;
      } else {
        word += c;
      }
    } else if (c == quote) {
      if (!line.empty() && !is_space(line[0])) return std::nullopt;
      return word;
    } else if (c == '\\' && !line.empty() && (quote == '"' || line[0] == '\'')) {
      word += take_escape(line);
    } else {
      word += c;
    }
  }
  if (quote != 0) return std::nullopt;
  return word;
}

Status parse_line(std::string_view input, Parsed& parsed, const RequestLimits& limits) {
  const std::size_t end = input.substr(0, limits.line_size + 1).find('\n');
  if (end == npos) {
    return input.size() > limits.line_size ? broken(parsed, "too big inline request") : Status::incomplete;
  }
  parsed.size = end + 1;
  std::string_view line = input.substr(0, end);
  if (line.ends_with('\r')) line.remove_suffix(1);
  Writer body;
  std::size_t count = 0;
  for (;; ++count) {
    while (!line.empty() && is_space(line[0])) line.remove_prefix(1);
    if (line.empty()) break;
    const auto word = take_word(line);
    if (!word) return broken(parsed, "unbalanced quotes in request");
    body.bulk(*word);
  }
  parsed.text = Writer{}.array(count).raw(body.take()).take();
  return count == 0 ? Status::empty : Status::line;
}

}  // namespace

Status RequestParser::parse(std::string_view input, Parsed& parsed, const RequestLimits& limits) {
  if (input.empty()) return Status::incomplete;
  if (input[0] != '*') return parse_line(input, parsed, limits);
  if (position_ == 0 && parse_usual(input, parsed, limits)) [[likely]]
    return Status::command;
  return parse_any(input, parsed, limits);
}

Status RequestParser::parse_any(std::string_view input, Parsed& parsed, const RequestLimits& limits) {
  const bool resumed = position_ > 0;
  std::size_t at = position_;
  std::int64_t missing = missing_;
  if (!resumed) {
    const Header count = read_header(input, 0);
    if (count.next == 0) {
      return input.size() > limits.line_size ? broken(parsed, "too big mbulk count string")
                                             : Status::incomplete;
    }
    if (count.number > limits.words)
      return bad_length(parsed, "multibulk", limits.unauthenticated, count.number, RequestLimits{}.words);
    parsed.size = at = count.next;
    missing = count.number;
    if (missing <= 0) return Status::empty;
    parsed.words.clear();
  }
  for (; missing > 0 && at < input.size(); --missing) {
    const Header length = read_header(input, at);
    if (length.next == 0) {
      if (input.size() - at > limits.line_size) return broken(parsed, "too big bulk count string");
      break;
    }
    if (input[at] != '$') return broken(parsed, std::string{"expected '$', got '"} + input[at] + "'");
    if (length.number < 0 || length.number > limits.word_size) {
      return bad_length(parsed, "bulk", limits.unauthenticated, length.number, RequestLimits{}.word_size);
    }
    const auto size = static_cast<std::size_t>(length.number);
    if (!resumed && length.next + size <= input.size())
      parsed.words.emplace_back(input.data() + length.next, size);
    at = length.next + size + 2;
  }
  if (missing > 0 || at > input.size()) {
    position_ = at;
    missing_ = missing;
    return Status::incomplete;
  }
  position_ = 0;
  parsed.size = at;
  return resumed ? parse(input, parsed, limits) : Status::command;
}

std::vector<std::string_view> words_of(std::string_view request) {
  Parsed parsed;
  RequestParser{}.parse(request, parsed, {.word_size = std::numeric_limits<std::int32_t>::max()});
  return std::move(parsed.words);
}

}  // namespace keyfan::resp
