#include "support/redis.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace keyfan::test {

Redis::Redis(std::vector<std::string> options) : options_(std::move(options)) { restart(); }

void Redis::restart() {
  const char* binary = std::getenv("REDIS_SERVER");
  connection_.reset();
  process_.emplace(command(binary != nullptr ? binary : "redis-server", "--bind", "127.0.0.1", "--port",
                           port_, "--dir", directory_.path(), "--save", "", "--enable-debug-command", "yes",
                           "--repl-diskless-sync-delay", 0, options_));
  process_->wait_until_listening(port_);
  wait_until("Redis has loaded its data", [this] { return !call({"PING"}).is_error("LOADING"); });
}

Client Redis::client(int protocol) const {
  Client result(port_);
  const auto option = std::ranges::find(options_, "--requirepass");
  if (option != options_.end()) result("AUTH", *std::next(option));
  if (protocol != 2) result("HELLO", protocol);
  return result;
}

Reply Redis::call(const Command& words) {
  // Input on an idle connection means that it was closed, by CLIENT KILL for one.
  if (!connection_ || connection_->has_input(0ms)) connection_ = client();
  return (*connection_)(words);
}

Reply Redis::checked_call(const Command& words) {
  Reply reply = call(words);
  if (reply.is_error()) throw std::runtime_error(words[0] + " on " + address() + " answered " + reply.text);
  return reply;
}

std::vector<std::string> Redis::keys(std::string_view pattern) {
  return must("KEYS", pattern).sorted_strings();
}

std::map<std::string, std::string> Redis::info(std::string_view section) {
  std::map<std::string, std::string> fields;
  std::istringstream lines(must("INFO", section).text);
  for (std::string line; std::getline(lines, line, '\r'); lines.ignore()) {
    const std::size_t colon = line.find(':');
    if (colon != std::string::npos) fields[line.substr(0, colon)] = line.substr(colon + 1);
  }
  return fields;
}

std::int64_t Redis::stat(const std::string& field) {
  const auto fields = info();
  if (!fields.contains(field)) throw std::runtime_error("INFO has no field " + field);
  return std::stoll(fields.at(field));
}

std::int64_t Redis::calls(const std::string& lower_case_name) {
  const std::string line = info("commandstats")["cmdstat_" + lower_case_name];
  return line.empty() ? 0 : std::stoll(line.substr(std::string_view("calls=").size()));
}

}  // namespace keyfan::test
