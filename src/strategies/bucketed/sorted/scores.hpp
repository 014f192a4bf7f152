#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "resp/writer.hpp"

/// What sorted sets add to the bucket mechanism: order.
namespace keyfan::strategies::bucketed::sorted {

/// Whether a word is the option `name`. Redis reads an option only up to a NUL byte.
inline bool is_option(std::string_view word, std::string_view name) {
  return resp::is(word.substr(0, word.find('\0')), name);
}

/// A score or weight as Redis reads one; never NaN.
std::optional<double> to_score(std::string_view text);
/// As Redis 7.0 prints it.
std::string text_of(double score);

/// Starts an array of `count` members. With scores, RESP2 has it flat and RESP3 in pairs.
class MemberWriter {
 public:
  MemberWriter(resp::Protocol protocol, std::size_t count, bool with_scores);

  void add(std::string_view member, std::string_view score);
  /// What has been written since the last call.
  resp::Frame take() { return std::exchange(writer_, resp::Writer{protocol_}).take(); }

 private:
  resp::Protocol protocol_;
  resp::Writer writer_;
  bool with_scores_;
  bool in_pairs_;
};

}  // namespace keyfan::strategies::bucketed::sorted
