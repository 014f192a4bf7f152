#include "session/password.hpp"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>

namespace keyfan::server {

bool is_password(std::string_view given, std::string_view password) {
  const auto digest = [](std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data());
    return bytes;
  };
  return CRYPTO_memcmp(digest(given).data(), digest(password).data(), SHA256_DIGEST_LENGTH) == 0;
}

}  // namespace keyfan::server
