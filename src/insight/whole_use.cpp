#include "insight/whole_use.hpp"

#include "forms/locking/steps.hpp"
#include "forms/locking/transaction.hpp"
#include "forms/splitting/plain.hpp"
#include "forms/splitting/whole.hpp"

namespace keyfan::insight {
namespace {

using parts::Kind;

const RuleSet& splitting_every_key() {
  static const RuleSet rules = [] {
    LiveRule all{config::default_rule(config::Strategy::automatic)};
    all.match = {"*"};
    return RuleSet{{all}, {}};
  }();
  return rules;
}

bool runs_under_locks(const Call& call, Kind kind) {
  return locking::is_lockable(splitting_every_key(), call) && locking::fits_locks(call, kind);
}

/// Outside MULTI, and for any command but a script.
bool needs_whole_alone(const Call& call, const cluster::KeyPosition& key, Kind kind) {
  const CommandSpec& spec = *call.spec;
  if (spec.is(Trait::watch)) return true;
  if (spec.blocking != nullptr || spec.own_way != nullptr || spec.across != nullptr) return false;
  if (splitting::needs_transaction(call)) return !runs_under_locks(call, kind);
  if (call.is_on_one_key()) return splitting::needs_whole(call, kind);
  // Lists serve their commands of several keys themselves, and a destination is only overwritten.
  return spec.kind == kind && kind != Kind::list && !(spec.access == Access::stores && key.written);
}

}  // namespace

Kind likely_kind(const config::Rule& rule) {
  const FormTraits& form = traits_of(&rule);
  return form.splits_any ? likeliest_kind : form.kind;
}

std::optional<Kind> kind_of(const CommandSpec& spec) {
  return spec.without_wait != nullptr ? spec.without_wait->kind : spec.kind;
}

Need need_of(const Call& call, const cluster::KeyPosition& key, Kind kind, bool queued) {
  const CommandSpec& spec = *call.spec;
  if (!split_form(kind).has_plain_form() || spec.is(Trait::pubsub)) return Need::none;
  const Need alone = spec.name.starts_with("eval")                                  ? need_of_script(kind)
                     : spec.is(Trait::script) || needs_whole_alone(call, key, kind) ? Need::always
                                                                                    : Need::none;
  return queued && !runs_under_locks(call, kind) ? std::max(alone, Need::in_multi) : alone;
}

Need need_of_script(Kind kind) {
  return split_form(kind).locking() == SplitForm::Locking::parts ? Need::by_script : Need::always;
}

Need need_under(const config::Rule& rule, config::Transactions transactions, const CommandSpec& spec,
                Kind kind, Need need) {
  const FormTraits& form = traits_of(&rule);
  if (!form.is_lockable() || !form.splits_kind(kind)) return Need::none;
  if (spec.is(Trait::script) && rule.scripts != config::Scripts::run) return Need::none;
  if (need != Need::in_multi || rule.transactions.value_or(transactions) == config::Transactions::strict)
    return need;
  return spec.is(Trait::script) ? need_of_script(kind) : Need::none;
}

std::string WholeUse::text() const {
  return resp::upper_case(command) + (need == Need::in_multi ? " inside MULTI" : "");
}

std::string WholeUse::consequence() const {
  if (need == Need::none) return {};
  return text() + (is_sure() ? " keeps it whole."
                             : " leaves it split only if the script names a single element of it.");
}

}  // namespace keyfan::insight
