#pragma once

#include <cstdint>
#include <string>

namespace keyfan::io {

/// `1,234 keys`.
std::string counted(std::uint64_t count, const std::string& noun);

}  // namespace keyfan::io
