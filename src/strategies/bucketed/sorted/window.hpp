#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "strategies/bucketed/reader.hpp"

namespace keyfan::strategies::bucketed::sorted {

/// A place in the order of score and then member, just beside a member that need not exist any more.
struct Cut {
  bool after = false;
  std::string score;
  std::string member;
};

/// A stretch of the order: what lies within the bounds and between the cuts. By default, everything.
struct Window {
  /// Redis's error for bounds that it would not take; empty if they are fine.
  [[nodiscard]] std::string_view fault() const;
  /// Fails if the bounds are of a form that only some servers take, and the key's does not.
  [[nodiscard]] io::Task<> check_dialect(cluster::Sender& sender, std::string_view key) const;
  /// What is left for a reader that has come as far as this member.
  [[nodiscard]] Window past(std::string_view member, std::string_view score, bool reverse) const;
  /// As window.lua takes it.
  [[nodiscard]] std::vector<std::string> arguments() const;

  bool by_lex = false;
  std::string_view min = "-inf";
  std::string_view max = "+inf";
  std::optional<Cut> lower;
  std::optional<Cut> upper;
};

/// Reads up to `count` members of one bucket with their scores, after the first `skip` in the window.
Query page_of(std::uint32_t bucket, const Window& window, bool reverse, std::uint64_t skip,
              std::uint64_t count);

/// How many members each bucket has in the window.
io::Task<std::vector<std::uint64_t>> sizes_in(Reader& reader, const Window& window);
io::Task<std::uint64_t> count_in(Reader& reader, const Window& window);

struct Standing {
  std::uint64_t rank = 0;
  std::string score;
};

/// Nothing if the member is absent. It never counts as ahead of itself, even if its score changes meanwhile.
io::Task<std::optional<Standing>> standing_of(Reader& reader, std::string member, bool reverse);

/// Narrows the window from its start, or in `reverse` from its end, by nearly `offset` members, and gives how
/// many are still to be skipped. It bisects on score and member: each step reads one member and a count from
/// every bucket.
io::Task<std::uint64_t> advance(Reader& reader, Window& window, bool reverse, std::uint64_t offset);

}  // namespace keyfan::strategies::bucketed::sorted
