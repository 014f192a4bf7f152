#include "cluster/reads.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "resp/request_parser.hpp"

namespace keyfan::cluster {
namespace {

bool only_reads(resp::Words words, const CommandTable& commands) {
  constexpr std::array<std::string_view, 12> harmless{"cluster|countkeysinslot",
                                                      "cluster|getkeysinslot",
                                                      "cluster|info",
                                                      "cluster|nodes",
                                                      "cluster|slots",
                                                      "config|get",
                                                      "exec",
                                                      "info",
                                                      "multi",
                                                      "ping",
                                                      "script|exists",
                                                      "time"};
  const CommandInfo* command = commands.find(words);
  if (command == nullptr) return false;
  if (command->name == "eval") return words.size() > 1 && words[1].starts_with("#!lua flags=no-writes");
  return command->writes_nothing || std::ranges::count(harmless, command->name) > 0;
}

}  // namespace

bool only_reads_in(const Request& request, const CommandTable& commands) {
  resp::RequestParser::Parsed command;
  for (std::string_view rest = request.wire.view(); !rest.empty(); rest.remove_prefix(command.size)) {
    const auto status =
        resp::RequestParser{}.parse(rest, command, {.word_size = std::numeric_limits<std::int32_t>::max()});
    if (status != resp::RequestParser::Status::command || !only_reads(command.words, commands)) return false;
  }
  return true;
}

}  // namespace keyfan::cluster
