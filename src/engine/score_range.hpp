#pragma once

#include "engine/scores.hpp"

namespace keyfan::scores {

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

/// What ZRANGE, one of its older forms or ZRANGESTORE asks for.
struct Range {
  /// Reads the words that follow the source key of the command `name`. Gives Redis's error, or nothing.
  std::string_view parse(std::string_view name, resp::Words words);

  bool by_rank = true;
  bool reverse = false;
  bool with_scores = false;
  std::int64_t start = 0;  ///< These two are for ranks; the rest is for scores and lex.
  std::int64_t stop = -1;
  Window window;
  std::int64_t offset = 0;
  std::int64_t limit = -1;
};

}  // namespace keyfan::scores
