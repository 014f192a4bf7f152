#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "cluster/sender.hpp"
#include "engine/command_spec.hpp"
#include "resp/writer.hpp"
#include "rules/rule_set.hpp"

namespace keyfan {

/// A client's command, of valid arity. Its words outlive whatever runs it.
struct Call {
  [[nodiscard]] std::string_view key(std::size_t number = 0) const { return words[keys[number].word]; }
  [[nodiscard]] bool is_in_one_slot() const;
  /// Whether it is a command of one key, and not one of several that happens to name one.
  [[nodiscard]] bool is_on_one_key() const { return keys.size() == 1 && !spec->is(Trait::many_keys); }

  const CommandSpec* spec = nullptr;
  resp::Words words;
  std::span<const cluster::KeyPosition> keys;
  resp::Protocol protocol = resp::Protocol::resp2;
};

/// A command done as one request to one node, with no coroutine. Such commands pipeline; any other write runs
/// alone among its client's commands on that key.
struct Shortcut {
  /// Turns the node's reply into the client's. False if the command did not run and must take the long way.
  using Settle = bool (*)(io::Bytes& reply, resp::Protocol protocol);

  /// These start out as for the client's own request, sent to the key's slot.
  io::Bytes wire;
  cluster::Slot slot{};
  cluster::Line line = cluster::Line::resp2;
  std::uint32_t preamble = 0;
  /// Without patience, a client's command that did not run takes the long way. One that names several stored
  /// keys must have none: a migrating slot may turn it back, and the router's own retries keep no order.
  bool patient = true;

  Settle settle = nullptr;
  /// Commands on a key are in flight together only if their ways are equal. Give them one way only where a
  /// command that `settle` turns back cannot be followed by one that runs, bar a race. See `way`.
  std::uint64_t way = 0;
  /// It may also fly behind commands of this way: whatever turns those back turns it back too.
  std::uint64_t follows = ~std::uint64_t{0};
  /// Given to the form; see ClientRequest::way_ahead.
  std::uint64_t way_ahead = 0;
  /// A reply after this is a timeout.
  io::Instant trusted_until = io::Instant::max();
  bool may_meet_lock =
      false;  ///< Then it flies only with the commands on its key that leave together with it.
  /// Commands on one part commute if these differ and neither is 0.
  std::uint32_t element = 0;
  /// Have the key's size judged once the reply is in.
  bool sample = false;
};

/// A script gives an integer that a double cannot hold as a status that starts with a colon. These are the
/// bytes to drop from the front of its reply.
constexpr std::size_t integer_disguise(std::string_view reply) { return reply.starts_with("+:") ? 1 : 0; }

/// Ways of different groups never meet; 0 is that of keys under no rule.
enum class WayGroup : std::uint8_t { native = 1, guarded, lease, copies, hosts, transactions, bursts };
constexpr std::uint64_t way(WayGroup group, std::uint32_t detail = 0) {
  return std::uint64_t{static_cast<std::uint8_t>(group)} << 32 | detail;
}

}  // namespace keyfan
