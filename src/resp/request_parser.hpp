#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace keyfan::resp {

/// Redis's own defaults.
struct RequestLimits {
  std::int64_t words = 0x7fffffff;
  std::int64_t word_size = std::int64_t{512} << 20;
  std::size_t line_size = std::size_t{64} << 10;
  bool unauthenticated = false;  ///< Errors say that this is why a limit applies.
};

/// Reads clients' requests as Redis does. An announced length allocates nothing, and a request that
/// arrives in pieces is not read again from its start each time.
class RequestParser {
 public:
  enum class Status : std::uint8_t {
    command,     ///< `words` point into the input.
    line,        ///< An inline command; `text` is the same request as an array.
    empty,       ///< Nothing to answer.
    incomplete,  ///< The next call gets the same bytes and more.
    broken,      ///< `text` is the error; the connection cannot go on.
  };
  struct Parsed {
    std::size_t size = 0;  ///< Bytes of input that the request takes.
    std::vector<std::string_view> words;
    std::string text;
  };

  Status parse(std::string_view input, Parsed& parsed, const RequestLimits& limits = {});

 private:
  [[gnu::noinline]] Status parse_any(std::string_view input, Parsed& parsed, const RequestLimits& limits);

  std::size_t position_ = 0;
  std::int64_t missing_ = 0;
};

/// The words of a request that is known to be a complete array.
std::vector<std::string_view> words_of(std::string_view request);

}  // namespace keyfan::resp
