#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "insight/hot/lottery.hpp"
#include "io/clock.hpp"

namespace keyfan {
class Commands;
}

namespace keyfan::cluster {
class CommandTable;
}

namespace keyfan::hot {

struct Row;

enum class Measure : std::uint8_t {
  requests,  ///< A second.
  bytes,     ///< Of requests and replies, a second.
  size,      ///< Of the largest value in one request or reply.
};

/// One thread's view of which keys are hot and which are big.
class Sketch {
 public:
  /// No value of `large` bytes or more goes unseen.
  Sketch(std::size_t large, std::uint64_t seed);
  ~Sketch();

  /// Counts a request, which is a complete array, and its reply. The commands that an EXEC has run come
  /// right after it. Only the sketch's thread may call it.
  void note(const cluster::CommandTable* commands, std::string_view request, std::string_view reply,
            io::Instant now);

 private:
  friend class Sketches;
  struct State;
  struct Picked {
    bool by_requests;
    bool by_bytes;
  };

  void examine(const cluster::CommandTable* commands, std::string_view request, std::string_view reply,
               io::Instant now, Picked picked, bool queued);

  io::Instant second_ends_;
  std::size_t large_;
  std::size_t queued_ = 0;  ///< How many of the next requests belong to the last EXEC.
  Lottery requests_;
  Lottery bytes_;
  std::unique_ptr<State> state_;
};

/// The sketches of all threads. Any thread may use it.
class Sketches {
 public:
  explicit Sketches(io::Instant started) : started_(started) {}

  /// A sketch for one more thread, which sees every value of `warned_size` bytes or more.
  Sketch& add(std::size_t warned_size, std::uint64_t seed);
  /// From now on the sketches also note which commands would keep their keys whole.
  void use(std::shared_ptr<const Commands> commands);
  /// The keys of all threads, worst first.
  [[nodiscard]] std::vector<Row> worst(Measure measure, io::Instant now) const;

 private:
  io::Instant started_;
  mutable std::mutex mutex_;
  std::list<Sketch> sketches_;
  std::shared_ptr<const Commands> commands_;
};

}  // namespace keyfan::hot
