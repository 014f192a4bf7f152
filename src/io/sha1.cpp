#include "io/sha1.hpp"

#include <openssl/sha.h>

#include <array>
#include <boost/algorithm/hex.hpp>
#include <iterator>

namespace keyfan::io {

std::string sha1_hex(std::string_view text) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  std::string digits;
  boost::algorithm::hex_lower(digest.begin(), digest.end(), std::back_inserter(digits));
  return digits;
}

}  // namespace keyfan::io
