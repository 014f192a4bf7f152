#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/cluster.hpp"
#include "support/process.hpp"

namespace keyfan::test {

/// Runs the keyfan program to its end: `run_keyfan({"check", "--config", path})`. A sanitizer report fails
/// the test.
Outcome run_keyfan(const std::vector<std::string>& arguments,
                   const std::vector<std::string>& environment = {});

/// A running `keyfan serve`. When this object goes, the proxy gets SIGTERM, and the test fails unless it
/// exits with 0 and without a sanitizer report. Declare it after its cluster.
///
///     Cluster cluster;
///     Keyfan proxy(cluster, "rules: [{name: carts, match: 'cart:*', strategy: bucketed_hash}]");
///     Client client = proxy.client();
class Keyfan {
 public:
  /// Returns once the proxy listens. A cluster with no record first gets one in which the rules are active;
  /// otherwise a new rule takes 3 s. `yaml` gets a free `listen` address and the seeds, and `threads: 2`
  /// unless it sets that. Its own `cluster:` settings go in a block indented by two spaces.
  explicit Keyfan(const Cluster& cluster, std::string_view yaml = "",
                  std::vector<std::string> environment = {});
  /// The same, with the seeds given as a YAML list, and the record left to the proxy.
  Keyfan(std::string seeds, std::string_view yaml, std::vector<std::string> environment = {});
  ~Keyfan();

  Port port() const { return port_; }
  Client client(int protocol = 2) const { return Client(port_, protocol); }

  std::string config_path() const { return directory_.path("keyfan.yaml"); }
  /// Replaces the file, completed as above. The proxy reads it at `restart()` or SIGHUP.
  void write_config(std::string_view yaml) const;
  /// Runs another subcommand with this proxy's file: `proxy.run("explain", {"GET", "k"})`.
  Outcome run(std::string_view subcommand, const std::vector<std::string>& arguments = {}) const;

  /// All that the proxy has printed since it last started.
  std::string log() const { return process_->out() + process_->err(); }
  /// Throws unless `text` appears in the log in time.
  void wait_for_log(std::string_view text) const;
  std::size_t peak_memory() const { return process_->peak_memory(); }

  void signal(int number) { process_->signal(number); }
  void freeze() { process_->freeze(); }
  void thaw() { process_->thaw(); }
  /// SIGKILL, which does not fail the test.
  void kill();
  /// SIGTERM and the checks above, ahead of time.
  void stop();
  /// Stops the proxy if it runs, and starts it on the same port.
  void restart();

 private:
  TempDir directory_;
  Port port_ = free_port();
  std::string seeds_;
  std::vector<std::string> environment_;
  std::optional<Process> process_;
  bool ended_ = true;
};

}  // namespace keyfan::test
