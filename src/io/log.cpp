#include "io/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace keyfan::io {
namespace {

void write(spdlog::level::level_enum level, std::string_view line) {
  static spdlog::logger logger{"keyfan", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  logger.log(level, spdlog::string_view_t{line.data(), line.size()});
}

}  // namespace

void log_info(std::string_view line) { write(spdlog::level::info, line); }
void log_warning(std::string_view line) { write(spdlog::level::warn, line); }
void log_error(std::string_view line) { write(spdlog::level::err, line); }

std::string quoted(std::string_view text) {
  constexpr std::size_t longest = 128;
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

}  // namespace keyfan::io
