#include "server/observe/observer.hpp"

#include "server/blocking.hpp"
#include "strategies/grouped/place.hpp"

namespace keyfan::server {
namespace {

/// So that the command has usually run when its key is measured.
constexpr std::chrono::milliseconds sample_delay{100};

}  // namespace

Observer::Observer(Worker& worker)
    : worker_(worker),
      engine_(worker.router(), worker.shared().recalls, worker.engine().store().random(), nullptr) {}

void Observer::look(std::string_view request, bool queued) {
  const Knowledge& known = worker_.knowledge();
  resp::RequestParser{}.parse(request, scratch_.request);
  const resp::Words words = scratch_.request.words;
  const cluster::CommandInfo* info = known.commands->find(words);
  if (info == nullptr || !info->accepts(words.size()) || info->has("pubsub")) return;
  info->find_keys(words, scratch_.keys);
  engine_.use(known.commands);
  engine_.recent = worker_.loop().recent();
  const Call call{info, words, scratch_.keys};
  for (const Trial::Candidate& candidate : known.trial->candidates()) try_on(candidate, call, queued);
}

void Observer::try_on(const Trial::Candidate& candidate, const Call& call, bool queued) {
  const Knowledge& known = worker_.knowledge();
  const auto is_taken = [&](const cluster::KeyPosition& key) {
    return known.trial->takes(candidate, *known.rules, call.words[key.word]);
  };
  if (std::ranges::none_of(call.keys, is_taken)) return;
  candidate.findings->note_command();
  const parts::LiveRule& rule = candidate.rule();
  if (rule.strategy == config::Strategy::none) return;
  engine_.use(candidate.alone);
  if (const std::string name = refused_as(rule, call, queued); !name.empty())
    candidate.findings->note_refusal(name);

  // Reads count too, since they find big keys that nobody writes just now.
  if (!strategies::strategy_of(rule).splits || !engine_.should_sample(call, rule)) return;
  std::vector<std::string> keys;
  for (const cluster::KeyPosition& key : call.keys) {
    if (is_taken(key)) keys.emplace_back(call.words[key.word]);
  }
  worker_.loop().after(sample_delay, [trial = known.trial, keys = std::move(keys)] {
    for (const std::string& key : keys) trial->sample(key);
  });
}

std::string Observer::refused_as(const parts::LiveRule& rule, const Call& call, bool queued) const {
  const strategies::Strategy& strategy = strategies::strategy_of(rule);
  if (!strategy.splits && !strategy.packs) return {};
  const Route route = worker_.route(call);
  // A blocking command runs as the form that does not wait, which only a grouping rule refuses.
  const bool may_wait = route.blocks && has_plain_form(call) && !strategies::grouped::groups(&rule);
  const bool is_allowed = (route.local != nullptr && route.local->run == nullptr) || may_wait ||
                          (route.script && rule.scripts_while_plain && strategy.splits);
  if (call.info->name == "watch" || (!is_allowed && !engine_.refusal(call, rule).empty()))
    return resp::upper_case(call.info->name);
  return queued && worker_.settings().transactions == config::Transactions::strict ? "MULTI" : "";
}

}  // namespace keyfan::server
