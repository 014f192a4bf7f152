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
  std::string_view otherwise;  ///< If the key is hot and no rule helps against that: a sentence.
};

/// From a hundredth of a threshold.
bool is_hot(const Key& key, const config::Thresholds& warn_at);

/// `present` is the strategy that the key has.
Diagnosis diagnose(const Key& key, bool hot, const config::Thresholds& warn_at,
                   config::Strategy present = config::Strategy::none);

}  // namespace keyfan::advice
