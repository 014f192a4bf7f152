#include "session/observer.hpp"

namespace keyfan::server {
namespace {

/// So that the command has usually run when its key is measured.
constexpr std::chrono::milliseconds sample_delay{100};

}  // namespace

Observer::Observer(Worker& worker)
    : worker_(worker),
      engine_(worker.router(), worker.shared().recalls, worker.engine().store().random(), nullptr) {}

void Observer::look(std::string_view request, bool queued) {
  const upkeep::Knowledge& known = worker_.knowledge();
  resp::RequestParser{}.parse(request, scratch_.request);
  const resp::Words words = scratch_.request.words;
  const CommandSpec* info = known.commands->find(words);
  if (info == nullptr || !info->accepts(words.size()) || info->is(Trait::pubsub)) return;
  info->find_keys(words, scratch_.keys);
  engine_.use(known.commands);
  engine_.recent = worker_.loop().recent();
  const Call call{info, words, scratch_.keys};
  for (const observe::Trial::Candidate& candidate : known.trial->candidates())
    try_on(candidate, call, queued);
}

void Observer::try_on(const observe::Trial::Candidate& candidate, const Call& call, bool queued) {
  const upkeep::Knowledge& known = worker_.knowledge();
  const auto is_taken = [&](const cluster::KeyPosition& key) {
    return known.trial->takes(candidate, *known.rules, call.words[key.word]);
  };
  if (std::ranges::none_of(call.keys, is_taken)) return;
  candidate.findings->note_command();
  const LiveRule& rule = candidate.rule();
  if (rule.strategy == config::Strategy::none) return;
  engine_.use(candidate.alone);
  if (const std::string name = refused_as(*candidate.alone, call, queued); !name.empty())
    candidate.findings->note_refusal(name);
  else if (form_of(rule).is_lockable() && worker_.route(call).refusal.empty() && !is_answered_locally(call))
    note_needs(candidate, call, queued);

  // Reads count too, since they find big keys that nobody writes just now.
  if (!form_of(rule).splits || !engine_.should_sample(call, rule)) return;
  std::vector<std::string> keys;
  for (const cluster::KeyPosition& key : call.keys) {
    if (is_taken(key)) keys.emplace_back(call.words[key.word]);
  }
  worker_.loop().after(sample_delay, [trial = known.trial, keys = std::move(keys)] {
    for (const std::string& key : keys) trial->sample(key);
  });
}

void Observer::note_needs(const observe::Trial::Candidate& candidate, const Call& call, bool queued) const {
  const upkeep::Knowledge& known = worker_.knowledge();
  const LiveRule& rule = candidate.rule();
  observe::Findings& findings = *candidate.findings;
  insight::Need most = insight::Need::none;
  for (const cluster::KeyPosition& position : call.keys) {
    const std::string_view key = call.words[position.word];
    if (!known.trial->takes(candidate, *known.rules, key)) continue;
    std::optional<parts::Kind> told = insight::kind_of(*call.spec);
    if (!told && form_of(rule).splits_any) told = findings.kind_of(key);
    const parts::Kind kind = told.value_or(insight::likely_kind(rule));
    const insight::Need need = insight::need_under(rule, worker_.settings().transactions, *call.spec, kind,
                                                   insight::need_of(call, position, kind, queued));
    if (need == insight::Need::none) continue;
    if (const insight::WholeUse use{need, call.spec->name}; use.is_sure()) findings.note_whole(key, use);
    most = std::max(most, need);
  }
  if (most != insight::Need::none) findings.note_use({most, call.spec->name});
}

bool Observer::is_answered_locally(const Call& call) const {
  const Local* local = worker_.route(call).local;
  return local != nullptr && local->answer != nullptr;
}

std::string Observer::refused_as(const RuleSet& alone, const Call& call, bool queued) const {
  const Plan plan = resolve(call, alone);
  if (!traits_of(plan.rule).hides_keys()) return {};
  if (plan.refusal && !is_answered_locally(call)) return resp::upper_case(call.spec->name);
  return queued && !form_of(*plan.rule).has_plain_form() && !worker_.engine().is_relaxed(plan.rule) ? "MULTI"
                                                                                                    : "";
}

}  // namespace keyfan::server
