#include "migrate/move_in.hpp"

#include <algorithm>
#include <set>

#include "forms/fields/field_form.hpp"
#include "forms/splitting/split_form.hpp"
#include "io/log.hpp"
#include "migrate/forms.hpp"
#include "migrate/sweep.hpp"
#include "parts/mover.hpp"
#include "parts/replicas.hpp"

namespace keyfan::migration {
namespace {

void count(Tally& tally, const std::string& key, bool is_in_form) {
  if (!is_in_form && tally.plain == 0) tally.first_plain = key;
  ++(is_in_form ? tally.moved_in : tally.plain);
}

/// A judge leaves the rest of a long list for a later turn, and gives 1 if it could not come to a verdict, as
/// it does for a key that is exactly full.
io::Task<> judge_fully(Run& run, std::string key, const LiveRule& rule) {
  constexpr int most_doubts = 3;
  for (int doubts = 0; doubts < most_doubts;) {
    const double fullness = co_await form_of(rule).judge(run.engine, key, rule);
    if (run.unfinished.erase(key) > 0) continue;
    if (fullness < 1) break;
    ++doubts;
  }
  co_return {};
}

io::Task<> split_or_reshape(Run& run, std::string key, const LiveRule& rule) {
  const auto misfits = [&](const parts::Sighting& seen) {
    return seen.descriptor && serves(&rule, seen.descriptor->layout.kind) &&
           split_form(seen.descriptor->layout.kind).misfits(*seen.descriptor, rule);
  };
  parts::Seen seen = co_await parts::open_at_rest(run.engine.store(), key);
  if (misfits(*seen)) {
    const bool reshaped = co_await split_form(seen->descriptor->layout.kind).reshape(run.engine, seen, rule);
    if (reshaped) ++run.tallies[rule.name].reshaped;
  }
  co_await judge_fully(run, key, rule);
  seen = co_await parts::open_at_rest(run.engine.store(), key);
  if (misfits(*seen)) co_await io::fail("its move was overtaken");
  if (seen->exists()) count(run.tallies[rule.name], key, seen->descriptor.has_value());
  co_return {};
}

io::Task<> stop_at_conflict(Run& run, std::string key, const LiveRule& rule) {
  const bool is_in_conflict = co_await hosted_form().is_in_conflict(run.engine, key, rule);
  if (!is_in_conflict) co_return {};
  const FieldForm::Place place = hosted_form().place(rule, key).value_or(FieldForm::Place{});
  co_await run.give_up("the string " + io::quoted(key) + " and the field " + io::quoted(place.field) +
                       " of the hash " + io::quoted(place.hash) +
                       " hold different values, and clients now get the field's; delete one of them on the "
                       "cluster itself, and run migrate again");
  co_return {};
}

io::Task<> move_one(Run& run, std::string key, const LiveRule& rule) {
  const Form& form = form_of(rule);
  if (form.splits) co_return co_await split_or_reshape(run, std::move(key), rule);
  if (traits_of(&rule).is_hosted) co_await stop_at_conflict(run, key, rule);
  const bool moved = co_await field_form(&rule)->move_in(run.engine, key, rule, true);
  count(run.tallies[rule.name], key, moved);
  co_return {};
}

/// False if it may have missed keys.
io::Task<bool> pass(Run& run, const std::set<std::string>& rules, bool must_miss_none) {
  for (const LiveRule& rule : run.engine.rules()->all()) {
    if (!rules.contains(rule.name)) continue;
    Tally& tally = run.tallies[rule.name];
    tally.scanned = true;
    tally.plain = 0;
    if (form_of(rule).splits) tally.moved_in = 0;  // Split keys are met again, unlike packed ones.
  }
  const auto work_for = [&](const std::vector<std::string>& names) {
    std::vector<io::Task<>> work;
    for (const std::string& key : names) {
      const LiveRule* rule =
          key.starts_with(parts::reserved_prefix) ? nullptr : run.engine.rules()->find(key);
      if (rule != nullptr && rule->active && rules.contains(rule->name))
        work.push_back(run.move(key, [&run, key, rule] { return move_one(run, key, *rule); }));
    }
    return io::ready(std::move(work));
  };
  Sweep job{"keys to move in or reshape", must_miss_none, work_for};
  co_return co_await sweep(run, std::move(job));
}

/// Tells proxies of those rules that have no plain key left, and gives them the time to hear it.
io::Task<> record_migrated(Run& run, const std::set<std::string>& unmarked) {
  rules::Record next = run.record();
  for (rules::RecordedRule& rule : next.rules) {
    rule.migrated |= rule.state == rules::RuleState::active && unmarked.contains(rule.name) &&
                     run.tallies[rule.name].plain == 0;
  }
  if (next == run.record()) co_return {};
  ++next.version;
  co_await run.write(std::move(next));
  co_await run.sleep(rules::reread_time + retry_gap);
  co_return {};
}

}  // namespace

io::Task<> move_in(Run& run, const Plan& plan) {
  std::set<std::string> rules;
  std::set<std::string> unmarked;
  for (const LiveRule& rule : run.engine.rules()->all()) {
    const Form& form = form_of(rule);
    if (plan.leaves_alone(rule.name) || !form.hides_keys()) continue;
    rules.insert(rule.name);
    if (traits_of(&rule).is_hosted && !rule.migrated) unmarked.insert(rule.name);
  }
  if (rules.empty()) co_return {};
  if (!unmarked.empty()) co_await run.wait_for_proxies("no proxy writes plain keys");

  const parts::ReplicaBarrier barrier{run.sender()};
  for (bool is_whole = false; !is_whole;) is_whole = co_await pass(run, rules, !unmarked.empty());
  if (unmarked.empty()) co_return {};
  // A failover must not bring back a plain key once nobody looks for it.
  const bool is_safe = co_await barrier.pass();
  if (!is_safe) co_await io::fail("a replica lags, or a primary was replaced");
  co_return co_await record_migrated(run, unmarked);
}

}  // namespace keyfan::migration
