#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "insight/advice/census.hpp"
#include "insight/advice/shape.hpp"
#include "insight/advice/suggestion.hpp"

namespace keyfan::advice {

/// With fewer keys, most buckets would hold too few to pay for themselves.
constexpr std::uint64_t smallest_crowd = 50'000;

/// The rules that stand before any advice.
struct Standing {
  std::vector<config::Rule> file;
  std::vector<config::Rule> recorded;  ///< In force, the file's new ones included.
  std::vector<std::string> names;      ///< Of all that were ever recorded.
};

/// A way to match a finding's keys, and what else in the cluster it matches.
struct Pattern {
  Globs globs;
  std::uint64_t members = 0;    ///< Keys of the finding's shape and type.
  std::uint64_t strangers = 0;  ///< Other keys.
  std::string a_stranger;
};

/// Keys of one shape and type that the same rule would help.
struct Finding {
  Shape shape;
  std::string type;
  std::vector<Key> keys;  ///< The worst first; of a crowd, the tiny ones in the sample.
  std::optional<Problem> big;
  std::optional<Problem> heat;
  double tiny_share = 0;          ///< Of a crowd's keys; 0 if this is no crowd.
  std::vector<Pattern> patterns;  ///< The widest first.

  /// A rule that would take these keys first, and does not help them.
  std::optional<config::Rule> hidden_by;

  /// Of its keys, the worst for which the adviser has a remark, and that.
  std::optional<std::pair<std::string, std::string>> remark{};

  [[nodiscard]] bool is_crowd() const { return tiny_share > 0; }
};

struct Findings {
  std::vector<Finding> all;  ///< Crowds, then big keys, then hot ones; the worst of each first.
  /// Big or hot keys that no rule helps, each with a sentence.
  std::vector<std::pair<Key, std::string>> beyond_help;
  std::size_t helped = 0;  ///< Big or hot keys that have the right rule.
};

/// `busy` are the keys that a proxy has named.
Findings find_problems(const Census& census, std::span<const Key> busy, const Standing& standing,
                       const config::Thresholds& warn_at);

}  // namespace keyfan::advice
