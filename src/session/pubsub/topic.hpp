#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "cluster/slot.hpp"

namespace keyfan::server {

/// Its owner is the *hub*: the node that takes every PUBLISH and holds every channel and pattern, so that
/// order and counts are those of one server. Resharding tools move a node's last slot last.
constexpr cluster::Slot hub_slot = cluster::slot_numbered(cluster::slot_count - 1);

/// What a client can subscribe to.
struct Topic {
  enum class Kind : std::uint8_t { channel, pattern, shard };

  auto operator<=>(const Topic&) const = default;

  Kind kind;
  std::string name;
};

/// The command that starts or ends a subscription, which is also the first word of its confirmation.
constexpr std::string_view verb(Topic::Kind kind, bool subscribing) {
  if (kind == Topic::Kind::pattern) return subscribing ? "psubscribe" : "punsubscribe";
  if (kind == Topic::Kind::shard) return subscribing ? "ssubscribe" : "sunsubscribe";
  return subscribing ? "subscribe" : "unsubscribe";
}

}  // namespace keyfan::server
