#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "io/clock.hpp"
#include "io/task.hpp"
#include "resp/writer.hpp"

namespace keyfan {

/// Lets the thread serve its other clients, in the middle of long work that waits for nothing.
inline io::Sleep give_way(io::Clock& clock) { return io::sleep(clock, io::Duration{}); }

/// The body of a reply that grows with a key. It is kept in pieces and joined a little at a time, since
/// copying megabytes at once would hold up every other client of the thread.
class LongReply {
 public:
  /// The most bytes that are copied in one turn of the loop.
  static constexpr std::size_t stride = std::size_t{256} << 10;

  /// Copies the text, which counts as one frame.
  void add(std::string_view text);
  /// Takes over the array's memory.
  void add_elements_of(resp::Frame array);
  [[nodiscard]] std::size_t count() const { return count_; }

  /// `header` and then all that was added. Each piece is freed once it is copied.
  io::Task<resp::Frame> join(io::Clock& clock, resp::Frame header);

 private:
  struct Piece {
    resp::Frame text;
    std::size_t start = 0;
  };

  std::vector<Piece> pieces_;
  std::size_t count_ = 0;
};

}  // namespace keyfan
