#pragma once

#include <string>
#include <string_view>

namespace keyfan::io {

/// Forty hex digits in lower case, as Redis names a script.
std::string sha1_hex(std::string_view text);

}  // namespace keyfan::io
