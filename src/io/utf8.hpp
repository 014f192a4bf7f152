#pragma once

#include <string>
#include <string_view>

namespace keyfan::io {

/// The text, with `\xff` and the like for each byte that is no part of a UTF-8 character.
std::string as_utf8(std::string_view text);

}  // namespace keyfan::io
