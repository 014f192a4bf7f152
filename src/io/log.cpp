#include "io/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <boost/locale/utf.hpp>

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
