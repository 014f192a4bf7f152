#pragma once

#include "engine/engine.hpp"
#include "forms/splitting/rounds.hpp"

namespace keyfan {

namespace stores {
struct Copy;
class Hold;
struct Transfer;
}  // namespace stores

/// One command on a split key of one kind, whichever rule the key is under.
struct Handler {
  std::string_view name;
  /// `seen` is a lease or a fresh look, stable or moving. Failing with io::outdated starts it over.
  Reply (*run)(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
  /// Optional. Points the shortcut at one part of a stable key, or says that it cannot. By default WRONGTYPE
  /// turns it back.
  bool (*shortcut)(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut) = nullptr;
  /// Optional. Whether the command may be given to SplitForm::run_together. Its reply must be short.
  bool (*joins)(const Call& call) = nullptr;
  /// For the default `run_together`. It gets waiting commands whose handlers all have it.
  splitting::Round round = nullptr;
};

inline bool always(const Call& /*call*/) { return true; }

using splitting::Served;

/// A form whose big keys are a descriptor and parts. It serves plain keys and those of other kinds; a
/// subclass adds what it knows of its own kind.
class SplitForm : public Form {
 public:
  /// How a transaction reaches a split key of its kind without making it whole.
  enum class Locking : std::uint8_t {
    none,
    parts,       ///< Its handlers go through Sighting::locks.
    descriptor,  ///< All its scripts check the descriptor, and work on a copy of what lies beside that.
    both,        ///< Its parts are locked as needed, and its descriptor always.
  };

  SplitForm(config::Strategy its_strategy, parts::Kind its_kind, std::span<const Handler> handlers)
      : Form({.strategy = its_strategy, .splits = true, .kind = its_kind}), handlers_(handlers) {}
  explicit SplitForm(FormTraits traits) : Form(traits) {}

  void bind(CommandSpec& spec) const override;
  [[nodiscard]] std::string_view refusal(const Call& call, const RuleSet& rules) const final;
  [[nodiscard]] bool mutes(std::string_view event) const final;
  bool respond(ClientRequest& request) const final;
  /// With a lease, the handler's shortcut; with no sign that the key is split, the command itself, native or
  /// guarded. It samples writes of the rule's own kind.
  bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) const override;
  Reply execute(Engine& engine, Call call, const LiveRule& rule) const override;
  Reply execute_together(Engine& engine, Call call) const final;

  /// Whether its handler cannot serve the command with these options.
  [[nodiscard]] virtual bool outgrows_handler(const Call& /*call*/) const { return false; }
  [[nodiscard]] virtual Locking locking() const { return Locking::none; }
  /// Whether the command is atomic only in that way, whatever its words.
  [[nodiscard]] virtual bool always_locks(const Call& /*call*/) const { return false; }
  /// Whether a command that has a handler can run in that way.
  [[nodiscard]] virtual bool runs_locked(const Call& /*call*/) const { return true; }
  /// Runs a command of its kind on several keys of one slot, any of which may be split.
  virtual Reply execute_among(Engine& engine, Call call) const;

  // All of the rest are for a split key of its kind, whichever rule that is under.

  /// For one client's pipelined commands; see burst.hpp. They take effect as if in their order, and none
  /// after one that has emptied the key. It fails only before any has run.
  virtual io::Task<Served> run_together(Engine& engine, std::span<const Call> calls, const LiveRule& rule,
                                        parts::Seen seen) const;
  /// The same for reads that suit reads.hpp.
  virtual io::Task<Served> read_together(Engine& engine, std::span<const Call> calls, const LiveRule& rule,
                                         parts::Seen seen) const;
  /// Before a command: if the key has ceased to exist by itself, ends it and fails with io::outdated.
  virtual io::Task<> end_if_lapsed(Engine& engine, Call call, parts::Seen seen) const;
  /// Whether the key may cease to exist by itself within a lease.
  virtual io::Task<bool> may_lapse_soon(Engine& /*engine*/, parts::Seen /*seen*/) const {
    return io::ready(false);
  }
  /// Has a handler's shortcut make the check of `end_if_lapsed`.
  virtual void guard_against_lapse(const Engine& /*engine*/, const Call& /*call*/,
                                   const parts::Sighting& /*seen*/, Shortcut& /*shortcut*/) const {}
  /// Before a hold: finishes any write that the descriptor only promises, and then fails with io::outdated.
  virtual io::Task<> settle(Engine& engine, parts::Seen seen) const;
  /// Fills `copy`, whose draft is the caller's to discard after a failure. For a rename it leaves `source`
  /// held with the very value that it has copied. Fails with io::outdated if the source has changed or ended.
  virtual io::Task<> copy(const stores::Transfer& transfer, stores::Hold& source,
                          stores::Copy& copy) const = 0;

  /// For a script that names one element: the part that holds it. Nothing if elements have no fixed part.
  [[nodiscard]] virtual std::optional<std::uint32_t> part_with(const parts::Layout& /*layout*/,
                                                               std::string_view /*element*/) const {
    return std::nullopt;
  }

  /// For the janitor: sees to a stable key that a crash may have left empty or half done.
  virtual io::Task<> tidy(Engine& engine, parts::Seen seen) const;
  /// The names of the parts of a stable key that lack what they should hold. A write under way may cause a
  /// false alarm; see loss.hpp.
  virtual io::Task<std::vector<std::string>> lost_parts(Engine& engine, parts::Seen seen) const = 0;
  /// False if the loss of a part would go unnoticed although it must not, so that Redis may never evict one.
  [[nodiscard]] virtual bool may_offer(const parts::Layout& /*layout*/) const { return true; }
  /// Whether the key has another layout than the rule would give it.
  [[nodiscard]] virtual bool misfits(const parts::Descriptor& /*descriptor*/,
                                     const LiveRule& /*rule*/) const {
    return false;
  }
  /// Moves such a key into the rule's layout. False if it was overtaken; look again.
  virtual io::Task<bool> reshape(Engine& engine, parts::Seen seen, const LiveRule& rule) const;
  /// A line for `keyfan inspect`; empty if there is nothing to say.
  [[nodiscard]] virtual std::string describe(const parts::Layout& /*layout*/) const { return {}; }

 protected:
  ~SplitForm() = default;
  bool respond_in_steps(ClientRequest& request) const final;

 private:
  std::span<const Handler> handlers_;
};

/// The form that makes split keys of this kind.
const SplitForm& split_form(parts::Kind kind);

/// SplitForm::end_if_lapsed, for a key in any form.
io::Task<> end_if_lapsed(Engine& engine, Call call, parts::Seen seen);

}  // namespace keyfan
