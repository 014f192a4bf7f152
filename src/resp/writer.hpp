#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "io/bytes.hpp"
#include "resp/words.hpp"

namespace keyfan::resp {

constexpr std::string_view cross_slot = "CROSSSLOT Keys in request don't hash to the same slot";
enum class Protocol : std::uint8_t { resp2 = 2, resp3 = 3 };

/// One reply as it is sent.
using Frame = std::string;

/// Builds a frame piece by piece. A collection is its header followed by its elements.
class Writer {
 public:
  explicit Writer(Protocol protocol = Protocol::resp2) : protocol_(protocol) {}

  Writer& status(std::string_view text);
  /// `message` starts with its code. Line breaks in it become spaces.
  Writer& error(std::string_view message);
  Writer& integer(std::int64_t number);
  Writer& bulk(std::string_view text);
  /// A double, from its RESP2 text.
  Writer& real(std::string_view text);
  Writer& verbatim(std::string_view text);
  Writer& null();
  Writer& null_array();
  Writer& array(std::size_t count);
  Writer& map(std::size_t pairs);
  Writer& set(std::size_t count);
  Writer& push(std::size_t count);
  Writer& raw(std::string_view frames);

  Frame take() { return std::move(frame_); }

 private:
  Writer& header(char resp2, char resp3, std::size_t count);
  Writer& line(char type, std::string_view text);

  Protocol protocol_;
  Frame frame_;
};

inline Frame ok() { return "+OK\r\n"; }
inline Frame error(std::string_view message) { return Writer{}.error(message).take(); }
inline Frame integer(std::int64_t number) { return Writer{}.integer(number).take(); }
inline Frame bulk(std::string_view text) { return Writer{}.bulk(text).take(); }
inline Frame null(Protocol protocol) { return Writer{protocol}.null().take(); }

void append_bulk(std::string& frames, std::string_view text);
/// The request made of `head` and then `tail`, in pooled memory.
io::Bytes request(Words head, Words tail = {});

/// Redis's own wording.
constexpr std::string_view wrong_type = "WRONGTYPE Operation against a key holding the wrong kind of value";
constexpr std::string_view syntax_error = "ERR syntax error";
constexpr std::string_view not_an_integer = "ERR value is not an integer or out of range";
std::string wrong_arity(std::string_view command);

}  // namespace keyfan::resp
