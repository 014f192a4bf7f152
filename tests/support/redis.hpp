#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/client.hpp"
#include "support/process.hpp"

namespace keyfan::test {

/// A real redis-server on a free loopback port. The variable REDIS_SERVER names another binary.
class Redis {
 public:
  /// Returns once the server answers. `options` are command-line words: {"--maxmemory", "10mb"}. With
  /// "--requirepass", the helpers here authenticate themselves.
  explicit Redis(std::vector<std::string> options = {});

  Port port() const { return port_; }
  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }

  /// A new connection.
  Client client(int protocol = 2) const;

  /// Runs a command on a connection that this object keeps, so it is for one thread at a time.
  template <typename... Words>
  Reply operator()(const Words&... words) {
    return call(command(words...));
  }
  /// As above, but an error reply throws.
  template <typename... Words>
  Reply must(const Words&... words) {
    return checked_call(command(words...));
  }

  /// The names that match a glob, sorted.
  std::vector<std::string> keys(std::string_view pattern = "*");
  /// The fields of one INFO section.
  std::map<std::string, std::string> info(std::string_view section = "everything");
  /// A number from INFO: `stat("total_commands_processed")`.
  std::int64_t stat(const std::string& field);
  /// How often a command has run, in scripts too: `calls("hget")`, `calls("cluster|slots")`.
  std::int64_t calls(const std::string& lower_case_name);

  void freeze() { process_->freeze(); }
  void thaw() { process_->thaw(); }
  void kill() { process_->kill(); }
  /// Kills the server if it runs, and starts it on the same port. It keeps its place in a cluster, and only
  /// the data that it had saved.
  void restart();
  bool is_running() { return !process_->status(); }
  std::string log() const { return process_->out(); }

 private:
  Reply call(const Command& words);
  Reply checked_call(const Command& words);

  TempDir directory_;
  Port port_ = free_port();
  std::vector<std::string> options_;
  std::optional<Process> process_;
  std::optional<Client> connection_;
};

}  // namespace keyfan::test
