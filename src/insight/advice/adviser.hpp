#pragma once

#include <optional>

#include "insight/advice/census.hpp"
#include "insight/advice/suggestion.hpp"

// The one place that decides which rule would help a key. The log, the status page and `keyfan advise` differ
// only in how much they know of it.
namespace keyfan::advice {

struct Diagnosis {
  std::optional<Problem> split;
  std::optional<Problem> heat;
  /// A sentence: why no rule helps against the key's size or heat, or on what the split depends.
  std::string remark;
  bool stays_whole = false;  ///< It needs a split, but its commands would undo that.
};

/// From a hundredth of a threshold.
bool is_hot(const Key& key, const config::Thresholds& warn_at);

/// `present` is the strategy that the key has.
Diagnosis diagnose(const Key& key, bool hot, const config::Thresholds& warn_at,
                   config::Strategy present = config::Strategy::none);

}  // namespace keyfan::advice
