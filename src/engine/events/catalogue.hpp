#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/call.hpp"

// The events that Redis emits for each command, as far as its words and its reply tell.
namespace keyfan::events {

struct Event {
  char letter;  ///< Its class in `notify-keyspace-events`.
  std::string_view name;
  std::string_view key;
};

/// A read that shows what a reply leaves open.
using Probe = std::vector<std::string>;

struct Outcome {
  Call call;
  bool is_valkey = false;  ///< It says `expired` for what a past expiry removes, where Redis says `del`.
  std::string_view reply;  ///< In either protocol, and no error.
  /// The replies to the row's probes.
  std::vector<resp::Frame> before;
  std::vector<resp::Frame> after;
};

struct Row {
  std::string_view names;    ///< Of commands, with spaces between.
  std::string_view letters;  ///< The classes for which they need the proxy.
  std::vector<Event> (*events)(const Outcome& outcome);
  /// If a split key may end within the command: the event for that, which follows the others.
  std::optional<Event> (*ending)(const Outcome& so_far) = nullptr;
  std::vector<Probe> (*probes)(const Call& call) = nullptr;
};

/// Null if the command's events are always Redis's, or those of its steps.
const Row* row_for(const Call& call);
/// The same for a command that runs under locks, of which Redis tells nothing.
const Row* row_under_locks(const Call& call);

}  // namespace keyfan::events
