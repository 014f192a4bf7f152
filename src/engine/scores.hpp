#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/dialect.hpp"
#include "resp/writer.hpp"

/// Scores and ranges, as the commands of sorted sets read and write them.
namespace keyfan::scores {

/// A score or weight as Redis reads one; never NaN.
std::optional<double> to_score(std::string_view text);
/// Whether every server reads this number alike. Valkey takes no hexadecimal one, and no space before a
/// bound.
inline bool is_portable(std::string_view number) {
  return number.find_first_of("xX \t\n\v\f\r") == std::string_view::npos;
}
/// Text that gives back the exact double.
std::string text_of(double score);
/// The scores as the servers print them, in which versions differ. A node in `slot` is asked for all but
/// small whole numbers.
io::Task<std::vector<std::string>> printed(cluster::Sender& sender, cluster::Slot slot,
                                           std::vector<double> scores);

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

}  // namespace keyfan::scores
