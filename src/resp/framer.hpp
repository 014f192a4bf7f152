#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>
#include "io/failure.hpp"

namespace keyfan::resp {

/// Finds where a RESP2 or RESP3 reply ends, without building it. Each byte is looked at once, however
/// the reply arrives.
class Framer {
 public:
  enum class Status : std::uint8_t { complete, incomplete, broken };
  struct Outcome {
    Status status;
    /// The frame's size if complete; if incomplete, a size that it is known to reach, or 0.
    std::size_t size;
  };

  /// `input` starts at the frame, and after `incomplete` the next call gets the same bytes and more.
  Outcome scan(std::string_view input);

 private:
  [[gnu::noinline]] Outcome scan_any(std::string_view input);

  std::size_t position_ = 0;
  std::uint64_t missing_ = 1;
};

/// The header of a complete array, set or map: how many frames follow it, and those frames.
struct Collection {
  std::size_t count = 0;
  std::string_view body;
};
Collection open_collection(std::string_view frame);
std::vector<std::string_view> elements(std::string_view frame);

/// The text of a complete status, error, number or bulk string.
std::string_view payload(std::string_view frame);

inline bool is_error(std::string_view frame) { return frame.starts_with('-'); }
inline bool is_wrong_type(std::string_view frame) { return frame.starts_with("-WRONGTYPE "); }
inline bool is_null(std::string_view frame) {
  return frame.starts_with('_') || frame.starts_with("$-") || frame.starts_with("*-");
}

inline io::Fault fault_of(std::string_view frame) {
  return is_error(frame) ? io::Fault::of(payload(frame)) : io::Fault{};
}

}  // namespace keyfan::resp
