#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "config/settings.hpp"
#include "engine/command_spec.hpp"
#include "engine/events/classes.hpp"
#include "io/loop.hpp"
#include "parts/leases.hpp"
#include "rules/rule_set.hpp"

namespace keyfan::config {
struct Loaded;
}
namespace keyfan::observe {
class Trial;
}
namespace keyfan::rules {
struct Record;
}

namespace keyfan::upkeep {

/// What a proxy must know about its cluster before it can serve.
struct Knowledge {
  std::shared_ptr<const Commands> commands;
  std::shared_ptr<const RuleSet> rules;
  std::string redis_version;  ///< The oldest among the primaries.
  std::shared_ptr<const rules::Record> record;
  bool lacks_unblock = false;  ///< No wait at a node can be cut short.
  // The server adds these.
  std::shared_ptr<const config::Loaded> file;   ///< The latest that was accepted; there from the start.
  std::shared_ptr<const observe::Trial> trial;  ///< Null unless a rule observes.
};

/// A proxy's background work, on a loop of its own so that no client waits for it: it learns the cluster's
/// commands, keeps the record, judges sampled keys, moves them, and runs the janitor.
class Housekeeper {
 public:
  /// All are called on the housekeeper's loop.
  struct Events {
    /// Whenever some of it has changed.
    std::function<void(Knowledge)> learned;
    /// Once: the file's new rules are active, or no seed has answered in time.
    std::function<void()> ready;
    /// The proxy cannot work with this cluster. The message names the seed and the cause.
    std::function<void(std::string)> unusable;
  };

  Housekeeper(io::Loop& loop, const config::Settings& settings, parts::Recalls& recalls, Events events);
  ~Housekeeper();

  /// Takes a reloaded file's rules. `done` follows once `learned` has told of them, with the reason if the
  /// new ones could not be recorded yet.
  void use_file(std::vector<config::Rule> rules, std::function<void(std::string failure)> done);

  /// From any thread: have this key's size judged soon.
  void sample(std::string_view key);
  /// From any thread, at the cost of one atomic load: false from a pause of the process until `learned` has
  /// told what the record says now, or the record has proved unreachable.
  [[nodiscard]] bool is_current(io::Instant now) const;
  /// From any thread. It is refreshed every second, if there are rules.
  [[nodiscard]] events::Classes& event_classes() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace keyfan::upkeep
