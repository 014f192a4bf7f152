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

std::string Observer::refused_as(const RuleSet& alone, const Call& call, bool queued) const {
  const Plan plan = resolve(call, alone);
  if (!traits_of(plan.rule).hides_keys()) return {};
  const Local* local = worker_.route(call).local;
  if (plan.refusal && (local == nullptr || local->answer == nullptr))
    return resp::upper_case(call.spec->name);
  return queued && !form_of(*plan.rule).has_plain_form() && !worker_.engine().is_relaxed(plan.rule) ? "MULTI"
                                                                                                    : "";
}

}  // namespace keyfan::server
