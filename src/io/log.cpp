#include "io/log.hpp"

#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <atomic>
#include <boost/json/serialize.hpp>
#include <boost/locale/utf.hpp>
#include <mutex>
#include <utility>

#include "io/log_style.hpp"
#include "io/utf8.hpp"

namespace keyfan::io {
namespace {

std::atomic<LogLevel> least_level = LogLevel::info;
std::atomic<bool> is_json = false;

spdlog::logger text_logger() { return {"keyfan", std::make_shared<spdlog::sinks::stderr_sink_mt>()}; }

/// A pipe or a socket that polls as writable takes a line at once.
bool can_write() {
  pollfd error_stream{.fd = STDERR_FILENO, .events = POLLOUT};
  return poll(&error_stream, 1, 0) != 0;
}

/// For messages that are JSON strings already.
spdlog::logger json_logger() {
  spdlog::logger logger = text_logger();
  logger.set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})",
                     spdlog::pattern_time_type::utc);
  return logger;
}

void emit(spdlog::level::level_enum as, std::string_view line) {
  static spdlog::logger text = text_logger();
  static spdlog::logger json = json_logger();
  if (!is_json) return text.log(as, spdlog::string_view_t{line.data(), line.size()});
  const std::string message = boost::json::serialize(boost::json::string_view{as_utf8(line)});
  json.log(as, spdlog::string_view_t{message.data(), message.size()});
}

/// Drops the line if nobody reads the log, since waiting would stop every client of this thread.
void write(LogLevel level, spdlog::level::level_enum as, std::string_view line) {
  static std::mutex mutex;
  static std::size_t dropped = 0;
  if (level < least_level) return;
  const std::scoped_lock lock{mutex};
  if (dropped > 0 && can_write())
    emit(spdlog::level::warn,
         std::to_string(std::exchange(dropped, 0)) + " lines were dropped while nothing read the log");
  if (can_write()) return emit(as, line);
  ++dropped;
}

}  // namespace

void set_log_style(LogLevel least, bool json) {
  least_level = least;
  is_json = json;
}

void log_info(std::string_view line) { write(LogLevel::info, spdlog::level::info, line); }
void log_warning(std::string_view line) { write(LogLevel::warning, spdlog::level::warn, line); }
void log_error(std::string_view line) { write(LogLevel::error, spdlog::level::err, line); }

std::string quoted(std::string_view text) {
  constexpr std::size_t longest = 128;
  namespace utf = boost::locale::utf;
  const std::string_view shown = text.substr(0, longest);
  std::string result = "\"";
  // fmt 9 can abort on text that is not UTF-8, so it gets whole characters only.
  for (const auto* at = shown.begin(); at != shown.end();) {
    const auto* start = at;
    const utf::code_point character = utf::utf_traits<char>::decode(at, shown.end());
    if (character == utf::illegal || character == utf::incomplete) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(*start));
      at = start + 1;
    } else {
      const std::string escaped = fmt::format("{:?}", std::string_view{start, at});
      result.append(escaped, 1, escaped.size() - 2);
    }
  }
  return result + (text.size() > longest ? "\"..." : "\"");
}

}  // namespace keyfan::io
