#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "engine/engine.hpp"

/// Keyspace events for keys that may be split, packed or grouped.
///
/// Where Redis runs a client's command on the key's own name, its own events are right. For any other write
/// the proxy publishes the events, as the catalogue gives them from the command and its reply. What keyfan
/// does by itself to such a name emits only events that are *muted*: subscribers get those only from a proxy.
namespace keyfan::events {

/// For `Form::mutes`: the events of a value that goes by way of a RENAME.
inline bool is_of_renaming(std::string_view event) {
  return is_among(event, "rename_from rename_to new overwritten type_changed");
}

/// Whether the proxy may have to publish for this command, which then cannot take a shortcut. `natively` if
/// Redis would run it on the key's own name.
bool concern(const Engine& engine, const Call& call, bool natively = false);

/// Runs `command`, which is the call's, and publishes its events before it gives the reply.
Reply announce(Engine& engine, Call call, Reply command);

/// The same for a transaction, whose reply is EXEC's.
Reply announce_all(Engine& engine, std::span<const Call> calls, Reply transaction);

/// Whether any event is published at all.
bool are_on(const Engine& engine);

/// The events of commands that run under locks, one after another. Redis tells of none of them.
class Withheld {
 public:
  /// Runs a read of one key under the same locks.
  using Ask = std::function<Reply(std::vector<std::string> words)>;

  Withheld(Engine& engine, Ask ask);
  ~Withheld();

  /// Runs `command`, which is the call's, and notes its events.
  Reply watch(const Call& call, Reply command);
  /// Once the commands count. Never fails.
  io::Task<> publish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

enum class Teller : std::uint8_t {
  proxy,
  redis,  ///< It has run the command on the key's own name.
  steps,  ///< The command's steps are commands, with events of their own.
};
/// Says who tells of the call's effect on `key`, or on all its keys.
void note(Engine& engine, const Call& call, Teller teller,
          std::optional<std::string_view> key = std::nullopt);

/// A published message reaches every node, so its payload starts with the slot from whose owner to take it.
struct Published {
  static std::optional<Published> in(std::string_view message);

  cluster::Slot slot{};
  std::string_view payload;
};

}  // namespace keyfan::events
