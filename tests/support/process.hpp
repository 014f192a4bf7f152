#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/ports.hpp"
#include "support/wait.hpp"

namespace keyfan::test {

/// A child process with its output captured. It is killed with this object, and also when the thread that
/// started it ends, so that a test that crashes or times out leaves nothing running.
class Process {
 public:
  /// `environment` holds NAME=VALUE entries, which override the inherited ones.
  explicit Process(const std::vector<std::string>& arguments,
                   const std::vector<std::string>& environment = {});
  ~Process();

  void signal(int number);
  /// Stops the process with its sockets open, and returns once it has stopped.
  void freeze();
  void thaw();
  /// SIGKILL; returns once the process is gone.
  void kill();

  /// The exit code, or 128 plus the fatal signal. Empty while the process runs.
  std::optional<int> status();
  /// Returns `status()` once there is one; throws after `limit`.
  int wait(Duration limit = patience);
  /// Throws, with the output, if the process ends instead.
  void wait_until_listening(Port port);

  std::string out() const { return read_file(files_.path("out")); }
  std::string err() const { return read_file(files_.path("err")); }
  /// The most resident memory that the running process has had, in bytes.
  std::size_t peak_memory() const;
  pid_t pid() const { return pid_; }

 private:
  TempDir files_;
  std::string name_;
  pid_t pid_;
  std::optional<int> status_;
};

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

/// Runs a program to its end.
Outcome run(const std::vector<std::string>& arguments, const std::vector<std::string>& environment = {});

}  // namespace keyfan::test
