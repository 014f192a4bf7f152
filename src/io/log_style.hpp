#pragma once

#include <cstdint>

namespace keyfan::io {

enum class LogLevel : std::uint8_t { info, warning, error };

/// For all threads, from now on: drop the lines below `least`, and write the others as text or JSON.
void set_log_style(LogLevel least, bool json);

}  // namespace keyfan::io
