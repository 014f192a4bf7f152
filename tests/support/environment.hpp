#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace keyfan::test {

/// For SEED and LENGTH.
inline std::uint64_t number_from_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

}  // namespace keyfan::test
