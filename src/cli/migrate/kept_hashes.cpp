#include "cli/migrate/kept_hashes.hpp"

#include <algorithm>

#include "cli/migrate/sweep.hpp"
#include "io/log.hpp"
#include "strategies/grouped/kept_field.hpp"
#include "strategies/grouped/mirror.hpp"
#include "strategies/grouped/object.hpp"
#include "strategies/permit.hpp"

namespace keyfan::cli {
namespace {

namespace grouped = strategies::grouped;
using parts::LiveRule;
using parts::RecordedRule;
using parts::RuleState;

bool groups(const RecordedRule& line) { return line.strategy == config::Strategy::grouped_strings; }

/// A record in which only this rule stands.
parts::Record revived(RecordedRule line) {
  line.state = RuleState::active;
  parts::Record record;
  record.rules.push_back(std::move(line));
  return record;
}

/// Visits the keys that a record's grouping rules would find in hashes, but that are not those fields now.
class OtherFields {
 public:
  using Visit = std::function<io::Task<>(std::string key, const LiveRule& rule)>;

  OtherFields(Run& run, const parts::Record& record, Visit visit)
      : run_(run),
        engine_(run.sender(), run.recalls, run.engine.store().random(), [](std::string_view) {}),
        visit_(std::move(visit)) {
    const std::vector<config::Rule> no_file;
    engine_.use(run.engine.commands());
    engine_.use(std::make_shared<const parts::RuleSet>(record.live(no_file), no_file));
  }

  io::Task<> visit_all(std::string label) {
    const Sweep job{std::move(label), false,
                    [this](std::vector<std::string> names) { return work_for(std::move(names)); }};
    for (bool is_whole = false; !is_whole;) is_whole = co_await sweep(run_, job);
    co_return {};
  }

 private:
  io::Task<std::vector<io::Task<>>> work_for(std::vector<std::string> names) {
    const std::vector<std::string> keys = co_await grouped::keys_in(engine_, names);
    std::vector<io::Task<>> work;
    for (const std::string& key : keys) {
      const LiveRule* rule = engine_.rules()->find(key);
      const LiveRule* present = run_.engine.rules()->find(key);
      if (grouped::groups(present) && present->layout == rule->layout) continue;
      work.push_back(run_.move(key, [this, key, rule] { return visit_(key, *rule); }));
    }
    co_return std::move(work);
  }

  Run& run_;
  strategies::Engine engine_;
  Visit visit_;
};

io::Task<> drop_field(Run& run, std::string key, const LiveRule& rule) {
  const grouped::Place place = grouped::place_of(rule, key);
  // The field may be another key's now, under another separator.
  for (const LiveRule& other : run.engine.rules()->all()) {
    const std::string name = std::string{place.object} + other.layout.separator + std::string{place.field};
    if (grouped::groups(&other) && grouped::groups(run.engine.rules()->find(name))) co_return {};
  }
  // No rule becomes active within a step of a reading that lacks it, however long this run is frozen.
  const parts::NodeTime now = co_await strategies::time_beside(run.engine, place.object);
  co_await run.confirm();
  const parts::NodeTime until = now + parts::step_time - parts::reread_time - retry_gap;
  const bool dropped = co_await grouped::drop_kept_field(run.engine, place, until);
  if (dropped) ++run.tallies[rule.name].dropped;
  co_return {};
}

io::Task<> compare(Run& run, std::string key, const LiveRule& rule) {
  const grouped::Place place = grouped::place_of(rule, key);
  const resp::Value field = co_await grouped::on_object(run.engine, "HGET", place);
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
                       io::quoted(place.object) + "; " + remedy);
  co_return {};
}

}  // namespace

io::Task<> clear_mirrors(Run& run) {
  for (const RecordedRule& line : run.record().rules) {
    if (!line.mirrored || line.state == RuleState::draining) continue;
    const std::vector<LiveRule> rule = revived(line).live({});
    co_await run.confirm();
    co_await grouped::clear_mirrors(run.engine, rule.front());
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

io::Task<> refuse_outdated_fields(Run& run, const migration::Plan& plan) {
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

}  // namespace keyfan::cli
