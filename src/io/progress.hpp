#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/clock.hpp"

namespace keyfan::io {

/// Shows on stderr how far a job over keys has come: a bar on a terminal, and elsewhere a line every 10 s.
class Progress {
 public:
  /// `total` is an estimate, which the count may pass.
  Progress(Clock& clock, std::string label, std::uint64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  /// Takes the bar away.
  ~Progress();

  void advance(std::uint64_t keys);
  /// Prints a line that the bar does not garble.
  void say(std::string_view line);
  /// Prints the count and the time taken.
  void finish();

 private:
  void erase_bar();

  Clock& clock_;
  std::string label_;
  std::uint64_t total_;
  std::uint64_t done_ = 0;
  bool on_terminal_;
  bool has_bar_ = false;
  Instant start_ = clock_.now();
  Instant shown_ = start_;
};

}  // namespace keyfan::io
