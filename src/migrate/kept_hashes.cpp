#include "migrate/kept_hashes.hpp"

#include <algorithm>

#include "engine/permit.hpp"
#include "forms/fields/field_form.hpp"
#include "io/log.hpp"
#include "migrate/sweep.hpp"

namespace keyfan::migration {
namespace {

using rules::RecordedRule;
using rules::RuleState;

bool groups(const RecordedRule& line) { return form_of(line.strategy).is_hosted; }

/// A record in which only this rule stands.
rules::Record revived(RecordedRule line) {
  line.state = RuleState::active;
  rules::Record record;
  record.rules.push_back(std::move(line));
  return record;
}

/// Visits the keys that a record's grouping rules would find in hashes, but that are not those fields now.
class OtherFields {
 public:
  using Visit = std::function<io::Task<>(std::string key, const LiveRule& rule)>;

  OtherFields(Run& run, const rules::Record& record, Visit visit)
      : run_(run),
        engine_(run.sender(), run.recalls, run.engine.store().random(), [](std::string_view) {}),
        visit_(std::move(visit)) {
    const std::vector<config::Rule> no_file;
    engine_.use(run.engine.commands());
    engine_.use(std::make_shared<const RuleSet>(record.live(no_file), no_file));
  }

  io::Task<> visit_all(std::string label) {
    const Sweep job{std::move(label), false,
                    [this](std::vector<std::string> names) { return work_for(std::move(names)); }};
    for (bool is_whole = false; !is_whole;) is_whole = co_await sweep(run_, job);
    co_return {};
  }

 private:
  io::Task<std::vector<io::Task<>>> work_for(std::vector<std::string> names) {
    const std::vector<std::string> keys = co_await hosted_form().keys_in(engine_, names);
    std::vector<io::Task<>> work;
    for (const std::string& key : keys) {
      const LiveRule* rule = engine_.rules()->find(key);
      const LiveRule* present = run_.engine.rules()->find(key);
      if (traits_of(present).is_hosted && present->layout == rule->layout) continue;
      work.push_back(run_.move(key, [this, key, rule] { return visit_(key, *rule); }));
    }
    co_return std::move(work);
  }

  Run& run_;
  Engine engine_;
  Visit visit_;
};

io::Task<> drop_field(Run& run, std::string key, const LiveRule& rule) {
  const FieldForm::Place place = hosted_form().place(rule, key).value_or(FieldForm::Place{});
  // The field may be another key's now, under another separator.
  for (const LiveRule& other : run.engine.rules()->all()) {
    const std::string name = place.hash + other.layout.separator + std::string{place.field};
    if (traits_of(&other).is_hosted && traits_of(run.engine.rules()->find(name)).is_hosted) co_return {};
  }
  // No rule becomes active within a step of a reading that lacks it, however long this run is frozen.
  const parts::NodeTime now = co_await time_beside(run.engine, place.hash);
  co_await run.confirm();
  const parts::NodeTime until = now + rules::step_time - rules::reread_time - retry_gap;
  const bool dropped = co_await hosted_form().drop_field(run.engine, key, rule, until);
  if (dropped) ++run.tallies[rule.name].dropped;
  co_return {};
}

io::Task<> compare(Run& run, std::string key, const LiveRule& rule) {
  const resp::Value field = co_await hosted_form().on_field(run.engine, "HGET", key, rule);
  std::vector<std::string> question{"GET", key};
  const resp::Frame frame = co_await run.engine.step(std::move(question));
  const resp::Value value = resp::Value::parse(frame);
  if (value.is_error() && !value.is_wrong_type()) co_await io::fail(value.text);
  if (field.is_null() || (!value.is_null() && value.text == field.text)) co_return {};
  // The fields of a rule that is still in force are not dropped.
  const std::string remedy = run.options.drop_hashes
                                 ? "first remove that rule in a run of its own, with --prune --drop-hashes"
                                 : "run with --drop-hashes to delete such fields first";
  co_await run.give_up("rule " + io::quoted(rule.name) + " would replace " + io::quoted(key) +
                       " with another value, which an earlier rule may have left in the hash " +
                       io::quoted(hosted_form().host(rule, key)) + "; " + remedy);
  co_return {};
}

}  // namespace

io::Task<> clear_mirrors(Run& run) {
  for (const RecordedRule& line : run.record().rules) {
    if (!line.mirrored || line.state == RuleState::draining) continue;
    const std::vector<LiveRule> rule = revived(line).live({});
    co_await run.confirm();
    co_await hosted_form().clear_after_draining(run.engine, rule.front());
  }
  co_return {};
}

io::Task<> drop_kept_fields(Run& run) {
  for (const RecordedRule& line : run.record().rules) {
    if (!groups(line) || line.state != RuleState::removed) continue;
    co_await run.wait_for_proxies("no proxy reads the hashes");
    OtherFields fields{run, revived(line), [&run](std::string key, const LiveRule& rule) {
                         return drop_field(run, std::move(key), rule);
                       }};
    co_await fields.visit_all("fields that rule " + io::quoted(line.name) + " has left");
  }
  co_return {};
}

io::Task<> refuse_outdated_fields(Run& run, const Plan& plan) {
  const auto gains = [](const RecordedRule& line) {
    return groups(line) && line.state == RuleState::announced;
  };
  if (std::ranges::none_of(run.record().rules, groups) || std::ranges::none_of(plan.target().rules, gains))
    co_return {};
  OtherFields fields{run, plan.target(), [&run](std::string key, const LiveRule& rule) {
                       return compare(run, std::move(key), rule);
                     }};
  co_return co_await fields.visit_all("outdated fields");
}

}  // namespace keyfan::migration
