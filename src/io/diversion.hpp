#pragma once

#include <array>
#include <cstddef>
#include <memory>

namespace keyfan::io {

/// A range of a long frame that goes from one socket to another by way of a pipe, and so is never copied into
/// the process. The frame's memory has its full size, but holds anything in that range.
class Diversion {
 public:
  /// Null if the thread's pipes are all in use, or the system gives none.
  static std::unique_ptr<Diversion> at(std::size_t offset);
  Diversion(const Diversion&) = delete;
  Diversion& operator=(const Diversion&) = delete;
  ~Diversion();

  /// These answer as `read` and `write` do, and never wait.
  std::ptrdiff_t fill(int socket, std::size_t most);
  std::ptrdiff_t drain(int socket);

  [[nodiscard]] std::size_t offset() const { return offset_; }
  /// What the pipe holds.
  [[nodiscard]] std::size_t length() const { return length_; }

 private:
  Diversion(std::array<int, 2> pipe, std::size_t offset) : pipe_(pipe), offset_(offset) {}

  std::array<int, 2> pipe_;
  std::size_t offset_;
  std::size_t length_ = 0;
};

}  // namespace keyfan::io
