#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "rules/database.hpp"
#include "rules/rule_set.hpp"
#include "session/pubsub/topic.hpp"

namespace keyfan::server {

/// A keyspace notification. Unlike other messages, it reaches only the subscribers of the node that made it.
struct Notification {
  /// Nothing if the message is an ordinary one.
  static std::optional<Notification> in(std::string_view channel, std::string_view payload);

  /// Whether it tells of how keyfan stores data, and not of a client's key.
  [[nodiscard]] bool is_internal(const RuleSet& rules) const;

  /// For the key of a numbered database: the channel and the payload that clients know.
  [[nodiscard]] std::pair<std::string, std::string_view> shown(const Database& database) const;

  std::string_view key;
  std::string_view event;
  bool is_by_key = false;
};

/// The topics on the nodes that bring the events of numbered databases which `topic` may match. No event
/// comes by two of them.
std::vector<Topic> carriers_of(const Topic& topic);

/// False only if no notification can match.
bool may_match_notifications(const Topic& topic);

}  // namespace keyfan::server
