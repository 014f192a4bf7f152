#include "insight/observe/trial.hpp"

#include <algorithm>
#include <map>

#include "config/bigness.hpp"
#include "config/rules.hpp"
#include "engine/form.hpp"
#include "insight/advice/probe.hpp"

namespace keyfan::observe {
namespace {

constexpr unsigned elements_weighed = 256;

/// The key's size as a share of that beyond which the rule would split it.
double fullness(const LiveRule& rule, const advice::Key& key) {
  if (rule.strategy == config::Strategy::none) return 0;
  const Form& form = form_of(rule);
  if (!form.splits_kind(parts::kind_named(key.type))) return 0;
  return config::Bigness{rule}.of(key.type == "string", key.length, key.memory);
}

}  // namespace

Trial::Trial(const config::Loaded& file, const Trial* earlier, upkeep::Sampler& sampler)
    : others_(file.settings.rules), sampler_(sampler) {
  std::map<std::string, std::shared_ptr<Findings>> kept;
  if (earlier != nullptr) {
    for (const Candidate& old : earlier->candidates_)
      kept.emplace(config::describe(old.rule()), old.findings);
  }
  std::size_t live_before = 0;
  for (const config::Rule& rule : file.all_rules) {
    if (!rule.observe) {
      ++live_before;
      continue;
    }
    const std::vector<LiveRule> alone{{rule, 0, true}};
    const auto old = kept.find(config::describe(rule));
    candidates_.push_back({std::make_shared<RuleSet>(alone, std::vector<config::Rule>{}), live_before,
                           old != kept.end() ? old->second : std::make_shared<Findings>()});
  }
}

bool Trial::takes(const Candidate& candidate, const RuleSet& live, std::string_view key) const {
  return candidate.alone->find(key) != nullptr && !key.starts_with(parts::reserved_prefix) &&
         live.find(key) == nullptr &&
         others_.find(key).value_or(candidate.live_before) >= candidate.live_before;
}

Observatory::Observatory(io::Loop& loop, config::ClusterSettings cluster)
    : loop_(loop),
      cluster_(std::move(cluster)),
      sampler_(loop, [this](std::string key) { return measure(std::move(key)); }) {
  sampler_.hold(false);
}

void Observatory::use_file(const config::Loaded& file) {
  const bool observes = std::ranges::any_of(file.all_rules, &config::Rule::observe);
  trial_ = observes ? std::make_shared<Trial>(file, trial_.get(), sampler_) : nullptr;
}

io::Task<double> Observatory::measure(std::string key) {
  const advice::Probe probe{router_ ? *router_ : router_.emplace(loop_, cluster_)};
  std::vector<std::string> names{key};
  const std::vector<advice::Key> sizes = co_await probe.sizes(std::move(names), elements_weighed);
  if (!trial_) co_return 0.0;
  const std::optional<parts::Kind> kind = parts::kind_named(sizes[0].type);
  if (!kind) co_return 0.0;
  double nearest = 0;  // A key that is known to be big need not be followed.
  for (const Trial::Candidate& candidate : trial_->candidates()) {
    const double share = trial_->takes(candidate, *live_, key) ? fullness(candidate.rule(), sizes[0]) : 0;
    if (share > 1) {
      candidate.findings->note_big(key, *kind);
    } else {
      nearest = std::max(nearest, share);
    }
  }
  co_return nearest;
}

}  // namespace keyfan::observe
