#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/client_request.hpp"
#include "parts/store.hpp"

namespace keyfan {

/// What sets a form's keys apart from plain ones.
struct FormTraits {
  /// Whether a key's own name may not show its value.
  [[nodiscard]] bool hides_keys() const { return splits || packs; }
  /// Whether it splits big keys of this type.
  [[nodiscard]] bool splits_kind(std::optional<parts::Kind> other) const {
    return splits && other && (splits_any ? other != parts::Kind::bloom : other == kind);
  }
  /// Whether its keys can have the form in which Redis would hold them, and so serve any command.
  [[nodiscard]] bool has_plain_form() const { return !is_hosted && kind != parts::Kind::bloom; }
  /// Whether a transaction can lock its keys, since every command on them is guarded.
  [[nodiscard]] bool is_lockable() const { return splits && has_plain_form(); }
  /// A command of several keys goes to the form of the highest rank among them.
  [[nodiscard]] int rank() const { return is_hosted ? 3 : packs ? 2 : splits ? 1 : 0; }

  config::Strategy strategy{};
  bool copies = false;      ///< Reads may go to copies, which `after_write` removes.
  bool splits = false;      ///< A key may hold a descriptor of `kind`; the form is a SplitForm.
  bool packs = false;       ///< A key may be a field of a hash; the form is a FieldForm.
  bool is_hosted = false;   ///< That hash is a client's own key, its host, and may lie in another slot.
  bool splits_any = false;  ///< Or one of any other kind that has a plain form.
  parts::Kind kind = parts::Kind::string;
};

/// How the keys under one strategy are stored. Each form has a folder in src/forms, and outside that only the
/// registry names it. It keeps no state of its own, so threads share it.
class Form : public Responder, public FormTraits {
 public:
  explicit Form(FormTraits traits) : FormTraits(traits) {}

  // Facts

  /// Gives a command this form's code for it, if it has any.
  virtual void bind(CommandSpec& /*spec*/) const {}
  /// Why a rule of this form refuses a command that has one of its keys; empty if it does not. Allocates
  /// nothing for a command of one key.
  [[nodiscard]] virtual std::string_view refusal(const Call& /*call*/, const RuleSet& /*rules*/) const {
    return {};
  }
  /// The key in whose slot the value lies, and with whose commands this key's keep their order.
  [[nodiscard]] virtual std::string_view host(const LiveRule& /*rule*/, std::string_view key) const {
    return key;
  }
  /// Whether subscribers must not hear this keyspace event from a node, since keyfan's own steps cause it.
  [[nodiscard]] virtual bool mutes(std::string_view /*event*/) const { return false; }

  // Serving

  /// By its shortcut if it has one, and otherwise in steps.
  bool respond(ClientRequest& request) const override;
  /// For a command on one key: fills in the shortcut, or says that there is none.
  virtual bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) const = 0;
  /// Runs a command on one key. Failing with io::outdated starts it over.
  virtual Reply execute(Engine& engine, Call call, const LiveRule& rule) const = 0;
  /// Likewise for a command of several keys, of which none has a form of a higher rank.
  virtual Reply execute_together(Engine& engine, Call call) const;
  /// With `copies`: follows any command that may have changed the key, before the client hears of it.
  virtual io::Task<> after_write(Engine& engine, std::string key, const LiveRule& rule) const;
  /// Likewise follows a flush of these nodes.
  virtual io::Task<> after_flush(Engine& engine, std::vector<config::Address> nodes) const;

  // In the background, and for `keyfan migrate`

  /// Measures a sampled key, and splits it or gives it more parts if it is big. Gives how full it then is, as
  /// a share of the size at which it would next move.
  virtual io::Task<double> judge(Engine& engine, std::string key, const LiveRule& rule) const;
  /// Makes one key an ordinary Redis key, with its TTL. False if there was nothing to move. For a split key,
  /// ask the form of its kind, whichever rule it is under.
  virtual io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule) const;

  // For people

  /// The stored keys that the command would touch for the key that `seen` shows.
  [[nodiscard]] virtual std::vector<std::string> touches(const Call& call, const LiveRule& rule,
                                                         const parts::Sighting& seen) const = 0;
  /// With `copies`: their names.
  [[nodiscard]] virtual std::vector<std::string> copies_of(const LiveRule& /*rule*/,
                                                           std::string_view /*key*/) const {
    return {};
  }
  /// A line for `keyfan check`, and one for `keyfan explain`; empty if there is nothing to say.
  [[nodiscard]] virtual std::string remark_on(const config::Rule& /*rule*/) const { return {}; }
  [[nodiscard]] virtual std::string remark_on(const Call& /*call*/, const LiveRule& /*rule*/,
                                              const parts::Sighting& /*seen*/) const {
    return {};
  }

 protected:
  ~Form() = default;
  /// For a request that has no shortcut.
  virtual bool respond_in_steps(ClientRequest& request) const;
};

/// What the hosted form needs of writes to its hosts, which are under other rules or none.
class HostGuard {
 public:
  /// Whether the command would erase a host, should one of its keys turn out to be one. Allocates nothing.
  [[nodiscard]] virtual bool may_erase(const Call& call, const RuleSet& rules) const = 0;
  /// The error that such a command then gets; empty for another command.
  [[nodiscard]] virtual std::string erasure_error(const Call& call, const RuleSet& rules) const = 0;
  /// The command and that check as one script, if it needs the check and its keys share a slot. For plain
  /// keys. It refuses for any hash, so outside a transaction `check` has the last word.
  [[nodiscard]] virtual std::optional<cluster::Command> guarded(const Call& call,
                                                                const RuleSet& rules) const = 0;
  /// The check alone, for keys under any rules. Fails with the error.
  virtual io::Task<> check(Engine& engine, Call call) const = 0;

  /// Whether `follow` must come after the command, before its client hears of it. Allocates nothing.
  [[nodiscard]] virtual bool must_follow(const Call& call, const RuleSet& rules) const = 0;
  virtual io::Task<> follow(Engine& engine, Call call) const = 0;

 protected:
  ~HostGuard() = default;
};

// src/forms/registry.cpp defines these.
std::span<const Form* const> all_forms();
/// For any strategy but `none`.
const Form& form_of(config::Strategy strategy);
const HostGuard& host_guard();

inline const Form& form_of(const config::Rule& rule) { return form_of(rule.strategy); }

/// The traits of a key's form; those of a plain key if `rule` is null.
inline const FormTraits& traits_of(const config::Rule* rule) {
  static constexpr FormTraits plain;
  return rule == nullptr || rule->strategy == config::Strategy::none ? plain : form_of(*rule);
}

/// Whether one of the command's keys is under a form with this trait.
bool has_key_that(bool FormTraits::*trait, const Call& call, const RuleSet& rules);

/// Runs a command whose keys all lie under their own names.
Reply execute_as_plain(Engine& engine, Call call);

}  // namespace keyfan
