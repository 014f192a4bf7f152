#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/clock.hpp"
#include "resp/words.hpp"

namespace keyfan::cache::top {

/// What a write did to one member.
struct Change {
  std::string member;
  std::optional<double> score;  ///< Nothing: it was removed.
  std::string text;             ///< The score as Redis prints it, if `certain`.
  /// Otherwise the member may have kept its old score, or the new one's text is not known.
  bool certain = true;
};

/// All that a write did to a sorted set.
struct Effect {
  /// Nothing where the words and the reply do not tell.
  static std::optional<Effect> of(std::string_view name, resp::Words words, std::string_view reply);

  std::vector<Change> changes;
  std::optional<io::Duration> ttl;  ///< The key may now expire this long after the write was sent.
};

/// Whether `Effect::of` can tell for some replies to this command.
bool may_have_known_effect(std::string_view name);

}  // namespace keyfan::cache::top
