#include "io/counted.hpp"

#include <spdlog/fmt/fmt.h>

namespace keyfan::io {

std::string counted(std::uint64_t count, const std::string& noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

}  // namespace keyfan::io
