#pragma once

#include <span>
#include <string>
#include <string_view>

#include "io/task.hpp"
#include "parts/store.hpp"
#include "strategies/call.hpp"

namespace keyfan::strategies {

class Engine;
using Reply = io::Task<resp::Frame>;

/// One command on a split key of one kind, whichever rule the key is under.
struct Handler {
  std::string_view name;
  /// `seen` is a lease or a fresh look, stable or moving. Failing with parts::outdated starts it over.
  Reply (*run)(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
  /// Optional. Points the shortcut at one part of a stable key, or says that it cannot. By default WRONGTYPE
  /// turns it back.
  bool (*shortcut)(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut) = nullptr;
};

/// One row of the registry. A splitting strategy builds on strategies/splitting.hpp.
struct Strategy {
  config::Strategy name;
  /// For a command on one key: fills in the shortcut, or says that there is none.
  bool (*shortcut)(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut);
  /// Runs a command on one key. Failing with parts::outdated starts it over.
  Reply (*execute)(Engine& engine, Call call, const LiveRule& rule);

  /// Whether its keys may be stored under other names than their own, though never as descriptors.
  bool packs = false;
  /// Whether its keys may hold descriptors, and the kind that it makes, with that kind's commands.
  bool splits = false;
  parts::Kind kind{};
  std::span<const Handler> handlers{};
  /// Optional: why the rule refuses a command even on a plain key; empty if it does not.
  std::string_view (*refuses)(const Call& call) = nullptr;

  /// Optional. Runs after any command that may have changed the key, before the client hears of it.
  io::Task<> (*after_write)(Engine& engine, std::string key, const LiveRule& rule) = nullptr;
  /// Optional, in the background: measures a sampled key, and splits it or gives it more parts if it is big.
  /// Gives how full it then is, as a share of the size at which it would next move.
  io::Task<double> (*judge)(Engine& engine, std::string key, const LiveRule& rule) = nullptr;
  /// Optional, for the janitor: ends a stable split key of this kind if a crash left it empty.
  io::Task<> (*tidy)(Engine& engine, parts::Seen seen) = nullptr;
  /// For a stable split key of this kind: the names of the parts that lack what they should hold. A write
  /// under way may cause a false alarm; see strategies/loss.hpp.
  io::Task<std::vector<std::string>> (*lost_parts)(Engine& engine, parts::Seen seen) = nullptr;
  /// Optional, for `keyfan migrate`: moves one plain key into the rule's form. False if it stays as it is.
  io::Task<bool> (*move_in)(Engine& engine, std::string key, const LiveRule& rule) = nullptr;
  /// Optional, for `keyfan migrate`: makes one key of a draining rule an ordinary Redis key, with its TTL.
  /// False if there was nothing to move. For a split key, ask the strategy of its kind, whichever rule it is
  /// under.
  io::Task<bool> (*move_out)(Engine& engine, std::string key, const LiveRule& rule) = nullptr;
  /// Optional: whether a split key of this kind has another layout than the rule would give it.
  bool (*misfits)(const parts::Descriptor& descriptor, const LiveRule& rule) = nullptr;
  /// With `misfits`: moves such a key into the rule's layout. False if it was overtaken; look again.
  io::Task<bool> (*reshape)(Engine& engine, parts::Seen seen, const LiveRule& rule) = nullptr;
  /// For `keyfan explain`: the stored keys that the command would touch for the key that `seen` shows.
  std::vector<std::string> (*touches)(const Call& call, const LiveRule& rule,
                                      const parts::Sighting& seen) = nullptr;
};

std::span<const Strategy> all_strategies();
const Strategy& strategy_of(const LiveRule& rule);
/// The strategy that makes split keys of this kind, or null.
const Strategy* strategy_of(parts::Kind kind);

}  // namespace keyfan::strategies
