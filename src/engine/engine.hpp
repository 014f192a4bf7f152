#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/form.hpp"
#include "io/locals.hpp"
#include "io/scope.hpp"

namespace keyfan {

namespace events {
class Classes;
}

/// Runs commands that need more than forwarding: those on keys under a rule, and those across slots.
/// One per thread.
class Engine {
 public:
  /// `sample` hears of keys whose size should be judged soon. It is called often and must be cheap.
  Engine(cluster::Sender& sender, parts::Recalls& recalls, std::uint64_t seed,
         std::function<void(std::string_view key)> sample);

  /// Both must be set before the first command, and may be replaced at any time.
  void use(std::shared_ptr<const Commands> commands);
  void use(std::shared_ptr<const RuleSet> rules) { rules_ = std::move(rules); }

  /// Runs a command with keys, under any rules or none. An error is a reply: this never fails.
  Reply execute(Call call);
  Reply execute(std::vector<std::string> words, resp::Protocol protocol = resp::Protocol::resp2);
  /// As `execute`, for a piece of a command that is under way: no refusal and no `complete`.
  Reply step(std::vector<std::string> words, resp::Protocol protocol = resp::Protocol::resp2);
  /// Every write that is more than a shortcut ends here, once it has run or may have: the forms do what they
  /// must before the client hears of it. Gives `reply`, or an error if they could not.
  Reply complete(std::span<const Call> calls, resp::Frame reply);
  /// The same for a key that a step has written past the engine. Fails with the error.
  io::Task<> complete_write_to(std::string key);

  /// Decides, by chance and by the write's weight, whether this write should have its key's size judged.
  /// `parts` is 0 for a plain key.
  bool should_sample(const Call& call, const LiveRule& rule, std::uint32_t parts = 0);
  void sample(std::string_view key) { sample_(key); }

  /// Whether writes under this rule, or none, may do without isolation.
  [[nodiscard]] bool is_relaxed(const LiveRule* rule) const {
    return (rule != nullptr ? rule->transactions.value_or(transactions) : transactions) ==
           config::Transactions::relaxed;
  }

  /// Runs a task that nobody awaits.
  void spawn(io::Task<> task) { background_.spawn(std::move(task)); }
  /// This thread's one T, for a form that keeps state. Made at first use.
  template <class T>
  T& local() {
    return locals_.get<T>();
  }

  parts::Store& store() { return store_; }
  [[nodiscard]] cluster::Sender& sender() const { return store_.sender(); }
  /// A rule lives as long as its set: a task that outlives its command keeps a copy of this pointer.
  [[nodiscard]] const std::shared_ptr<const RuleSet>& rules() const { return rules_; }
  [[nodiscard]] const std::shared_ptr<const Commands>& commands() const { return commands_; }
  /// The time, as of the latest event; set by whoever offers commands for shortcuts.
  io::Instant recent;
  config::Transactions transactions = config::Transactions::strict;  ///< The proxy's setting.
  /// The keyspace events to publish; with null, none.
  const events::Classes* event_classes = nullptr;

 private:
  Reply run(Call call);
  Reply keep_trying(Call call);
  Reply run_once(Call call);
  Reply run_words(std::vector<std::string> words, resp::Protocol protocol, bool whole);

  parts::Store store_;
  std::function<void(std::string_view)> sample_;
  std::shared_ptr<const Commands> commands_;
  std::shared_ptr<const RuleSet> rules_;
  /// They stay, since commands under way point into them.
  std::vector<std::shared_ptr<const Commands>> earlier_commands_;
  io::Instant next_free_sample_;
  io::Locals locals_;
  io::Scope background_;
};

/// The client's command as it is, in the client's protocol, for the slot of its first key.
cluster::Command as_sent(const Call& call);

/// Has the shortcut send the command. A script goes in full: a NOSCRIPT would let the commands behind it
/// overtake it.
void send_as(const cluster::Command& command, Shortcut& shortcut);

}  // namespace keyfan
