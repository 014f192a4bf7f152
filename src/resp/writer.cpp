#include "resp/writer.hpp"

#include <algorithm>
#include <array>

namespace keyfan::resp {
namespace {

std::size_t header_size(std::size_t number) {
  std::size_t size = 4;
  for (; number >= 10; number /= 10) ++size;
  return size;
}

char* put_header(char* out, char type, std::size_t number) {
  char* const end = out + header_size(number);
  *out = type;
  std::to_chars(out + 1, end, number);
  end[-2] = '\r';
  end[-1] = '\n';
  return end;
}

}  // namespace

void append_bulk(std::string& frames, std::string_view text) {
  std::array<char, 24> head{};
  const char* const end = put_header(head.data(), '$', text.size());
  frames.append(head.data(), static_cast<std::size_t>(end - head.data())).append(text);
  frames.push_back('\r');
  frames.push_back('\n');
}

Writer& Writer::line(char type, std::string_view text) {
  frame_ += type;
  return raw(text).raw("\r\n");
}

Writer& Writer::header(char resp2, char resp3, std::size_t count) {
  return line(protocol_ == Protocol::resp2 ? resp2 : resp3, std::to_string(count));
}

Writer& Writer::raw(std::string_view frames) {
  frame_ += frames;
  return *this;
}

Writer& Writer::error(std::string_view message) {
  std::string text{message};
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c == '\r' || c == '\n'; }, ' ');
  return line('-', text);
}

Writer& Writer::verbatim(std::string_view text) {
  if (protocol_ == Protocol::resp2) return bulk(text);
  return header('=', '=', text.size() + 4).raw("txt:").raw(text).raw("\r\n");
}

Writer& Writer::status(std::string_view text) { return line('+', text); }
Writer& Writer::integer(std::int64_t number) { return line(':', std::to_string(number)); }
Writer& Writer::bulk(std::string_view text) {
  append_bulk(frame_, text);
  return *this;
}
Writer& Writer::real(std::string_view text) {
  return protocol_ == Protocol::resp2 ? bulk(text) : line(',', text);
}
Writer& Writer::null() { return raw(protocol_ == Protocol::resp2 ? "$-1\r\n" : "_\r\n"); }
Writer& Writer::null_array() { return raw(protocol_ == Protocol::resp2 ? "*-1\r\n" : "_\r\n"); }
Writer& Writer::array(std::size_t count) { return header('*', '*', count); }
Writer& Writer::map(std::size_t pairs) {
  return header('*', '%', protocol_ == Protocol::resp2 ? 2 * pairs : pairs);
}
Writer& Writer::set(std::size_t count) { return header('*', '~', count); }
Writer& Writer::push(std::size_t count) { return header('*', '>', count); }

io::Bytes request(Words head, Words tail) {
  std::size_t size = header_size(head.size() + tail.size());
  for (const Words words : {head, tail}) {
    for (const std::string_view word : words) size += header_size(word.size()) + word.size() + 2;
  }
  io::Bytes bytes = io::Bytes::uninitialised(size);
  char* out = put_header(bytes.data(), '*', head.size() + tail.size());
  for (const Words words : {head, tail}) {
    for (const std::string_view word : words) {
      out = std::copy(word.begin(), word.end(), put_header(out, '$', word.size()));
      *out++ = '\r';
      *out++ = '\n';
    }
  }
  return bytes;
}

std::string wrong_arity(std::string_view command) {
  return "ERR wrong number of arguments for '" + std::string{command} + "' command";
}

}  // namespace keyfan::resp
