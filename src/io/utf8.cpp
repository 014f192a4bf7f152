#include "io/utf8.hpp"

#include <boost/locale/utf.hpp>

namespace keyfan::io {

std::string as_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* start = at;
    const utf::code_point character = utf::utf_traits<char>::decode(at, text.end());
    if (character == utf::illegal || character == utf::incomplete) {
      const auto byte = static_cast<unsigned char>(*start);
      result += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
      at = start + 1;
    } else {
      result.append(start, at);
    }
  }
  return result;
}

}  // namespace keyfan::io
