#include "integration/simulation/departure.hpp"

namespace keyfan::test::simulation {

using rules::RuleState;

Departure::Departure(Redis& redis, World& world) : redis_(redis), world_(world) {
  record_.add_new({world.rule()}, RuleState::active);
  enter(RuleState::active);
}

void Departure::enter(RuleState state) {
  record_.rules[0].state = state;
  record_.rules[0].since = ++record_.version;
  redis_.must("SET", rules::record_key, record_.text());
  const std::vector<config::Rule> file{world_.rule()};
  rules_[world_.now()] = std::make_shared<const RuleSet>(record_.live(file), file);
}

void Departure::follow(Actor& actor, io::Duration lag) const {
  const auto later = rules_.upper_bound(world_.now() - lag);
  actor.engine.use((later == rules_.begin() ? later : std::prev(later))->second);
}

io::Task<> Departure::drive(Actor& actor) {
  const RuleState& state = record_.rules[0].state;
  if (state == RuleState::active) {
    co_await io::sleep(actor, world_.up_to(2s));
    enter(RuleState::draining);
  }
  if (state == RuleState::removed) co_return {};
  co_await io::sleep(actor, rules::step_time);
  follow(actor);
  const auto rules = actor.engine.rules();
  const LiveRule& rule = rules->all()[0];
  for (;;) {
    auto found = co_await io::attempt(form_of(rule).move_out(actor.engine, the_key, rule));
    if (found && !*found) break;
  }
  enter(RuleState::removed);
  co_return {};
}

void Departure::clear() {
  for (const std::string& name : redis_.keys()) {
    if (name == rules::record_key || name == "sim" || name.ends_with(":mirrors") || name.ends_with(":moved"))
      redis_.must("DEL", name);
  }
}

}  // namespace keyfan::test::simulation
