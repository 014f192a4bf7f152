#pragma once

#include <optional>
#include <string_view>

#include "rules/rule_set.hpp"
#include "session/pubsub/topic.hpp"

namespace keyfan::server {

/// A keyspace notification. Unlike other messages, it reaches only the subscribers of the node that made it.
struct Notification {
  /// Nothing if the message is an ordinary one.
  static std::optional<Notification> in(std::string_view channel, std::string_view payload);

  /// Whether it tells of how keyfan stores data, and not of a client's key.
  [[nodiscard]] bool is_internal(const RuleSet& rules) const;

  std::string_view key;
  std::string_view event;
};

/// False only if no notification can match.
bool may_match_notifications(const Topic& topic);

}  // namespace keyfan::server
