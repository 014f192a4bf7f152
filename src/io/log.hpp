#pragma once

#include <string>
#include <string_view>

namespace keyfan::io {

void log_info(std::string_view line);
void log_warning(std::string_view line);
void log_error(std::string_view line);

/// A user's text for a log line or an error reply: in quotes, on one line, escaped, and cut if long.
std::string quoted(std::string_view text);

}  // namespace keyfan::io
