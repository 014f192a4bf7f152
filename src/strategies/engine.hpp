#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/locals.hpp"
#include "io/scope.hpp"
#include "strategies/access.hpp"
#include "strategies/strategy.hpp"

namespace keyfan::strategies {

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
  void use(std::shared_ptr<const cluster::CommandTable> commands);
  void use(std::shared_ptr<const parts::RuleSet> rules) { rules_ = std::move(rules); }

  /// Why the rules refuse this command, as an error; empty if they do not.
  [[nodiscard]] std::string refusal(const Call& call) const;
  [[nodiscard]] std::string refusal(const Call& call, const LiveRule& rule) const;
  /// Runs a command with keys, under any rules or none. An error is a reply: this never fails.
  Reply execute(Call call);
  Reply execute(std::vector<std::string> words, resp::Protocol protocol = resp::Protocol::resp2);
  /// As `execute`, for a piece of a command that is under way: no refusal and no `after_write`.
  Reply step(std::vector<std::string> words, resp::Protocol protocol = resp::Protocol::resp2);
  /// Runs `after_write` for the keys that the command may have changed.
  io::Task<> after_write(Call call);

  /// Decides, by chance and by the write's weight, whether this write should have its key's size judged.
  /// `parts` is 0 for a plain key.
  bool should_sample(const Call& call, const LiveRule& rule, std::uint32_t parts = 0);
  void sample(std::string_view key) { sample_(key); }

  /// Runs a task that nobody awaits.
  void spawn(io::Task<> task) { background_.spawn(std::move(task)); }
  /// This thread's one T, for a strategy that keeps state. Made at first use.
  template <class T>
  T& local() {
    return locals_.get<T>();
  }

  parts::Store& store() { return store_; }
  [[nodiscard]] cluster::Sender& sender() const { return store_.sender(); }
  /// A rule lives as long as its set: a task that outlives its command keeps a copy of this pointer.
  [[nodiscard]] const std::shared_ptr<const parts::RuleSet>& rules() const { return rules_; }
  [[nodiscard]] const std::shared_ptr<const cluster::CommandTable>& commands() const { return commands_; }
  [[nodiscard]] const Plan& plan(const Call& call) const;
  /// The time, as of the latest event; set by whoever offers commands for shortcuts.
  io::Instant recent;
  /// The keyspace events to publish; with null, none.
  const events::Classes* event_classes = nullptr;

 private:
  Reply run(Call call);
  Reply keep_trying(Call call);
  Reply run_once(Call call);
  Reply run_words(std::vector<std::string> words, resp::Protocol protocol, bool whole);

  parts::Store store_;
  std::function<void(std::string_view)> sample_;
  std::shared_ptr<const cluster::CommandTable> commands_;
  std::shared_ptr<const parts::RuleSet> rules_;
  /// Newest first. Earlier tables stay, since commands under way point into them.
  std::list<std::pair<std::shared_ptr<const cluster::CommandTable>, std::vector<Plan>>> tables_;
  io::Instant next_free_sample_;
  io::Locals locals_;
  io::Scope background_;
};

/// The client's command as it is, in the client's protocol, for the slot of its first key.
cluster::Command as_sent(const Call& call);

/// Has the shortcut send the command. A script goes in full: a NOSCRIPT would let the commands behind it
/// overtake it.
void send_as(const cluster::Command& command, Shortcut& shortcut);

}  // namespace keyfan::strategies
