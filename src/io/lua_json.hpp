#pragma once

#include <spdlog/fmt/fmt.h>

#include <string>
#include <string_view>

namespace keyfan::io {

/// A JSON string for Lua's cjson, which takes any bytes, and not only UTF-8.
inline std::string lua_json(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool is_special = c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ';
    quoted += is_special ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return quoted + '"';
}

}  // namespace keyfan::io
