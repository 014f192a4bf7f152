#include "engine/permit.hpp"

#include <list>

#include "cluster/owner.hpp"
#include "cluster/script_reach.hpp"
#include "engine/form.hpp"
#include "rules/first_rule.hpp"
#include "rules/record_keeper.hpp"

namespace keyfan {
namespace {

using cluster::Command;

constexpr parts::Millis permit_time{2500};
static_assert(permit_time < rules::step_time);
/// A permit is given out for this long, which leaves a write the rest of its time to land.
constexpr parts::Millis use_time{1000};

const cluster::Script time_script{
    "no-writes",
#include "engine/now.lua.inc"
};

struct Permit {
  std::uint32_t rule = 0;
  config::Address node;
  std::int64_t until = 0;
  std::optional<io::Instant> asked;
  bool is_renewing = false;
  bool has_failed = false;  ///< So no write waits for the next try.
};

/// They stay where they are, for renewals under way.
struct Permits {
  std::list<Permit> all;
};

Permit& permit_for(Engine& engine, std::uint32_t rule, std::string_view key) {
  static const config::Address nowhere;
  const config::Address* owner = cluster::owner_address(engine.sender().topology(), cluster::slot_of(key));
  const config::Address& node = owner != nullptr ? *owner : nowhere;
  std::list<Permit>& all = engine.local<Permits>().all;
  const auto found =
      std::ranges::find_if(all, [&](const Permit& one) { return one.rule == rule && one.node == node; });
  return found != all.end() ? *found : all.emplace_back(Permit{.rule = rule, .node = node});
}

bool has_rule(const rules::Record& record, const LiveRule& rule) {
  return std::ranges::count(record.rules, rule.number, &rules::RecordedRule::number) > 0;
}

/// Whether the rule is active, and has the keys that this proxy takes it to have.
bool stands(const rules::Record& record, const RuleSet& known, const LiveRule& rule) {
  auto own = known.all().begin();
  for (const rules::RecordedRule& recorded : record.rules) {
    if (recorded.state == rules::RuleState::removed) continue;
    if (own == known.all().end() || own->number != recorded.number || own->match != recorded.match ||
        own->except != recorded.except)
      break;
    if (recorded.number == rule.number) return recorded.state == rules::RuleState::active;
    ++own;
  }
  return false;
}

io::Task<rules::Record> current_record(Engine& engine) {
  rules::Reading reading = co_await rules::read_record(engine.sender());
  if (!reading.record) co_await io::fail(reading.record.failure);
  co_return std::move(*reading.record);
}

io::Task<std::int64_t> ask(Engine& engine, const LiveRule& rule, std::string_view key) {
  const auto known = engine.rules();
  const parts::NodeTime now = co_await time_beside(engine, key);
  const rules::Record record = co_await current_record(engine);
  const bool is_active = !has_rule(record, rule) || stands(record, *known, rule);
  if (!is_active) co_return 0;
  bool is_one_way = false;
  const config::Address* owner = cluster::owner_address(engine.sender().topology(), cluster::slot_of(key));
  if (owner != nullptr && !traits_of(&rule).is_hosted)
    is_one_way = !co_await cluster::scripts_see_all_of(engine.sender(), *owner);
  co_return parts::millis_of(now + permit_time) * (is_one_way ? -1 : 1);
}

io::Task<> renew(Engine& engine, LiveRule rule, std::string key, Permit& held) {
  const io::Instant asked = engine.store().now();
  held.is_renewing = true;
  auto until = co_await io::attempt(ask(engine, rule, key));
  held.is_renewing = false;
  held.has_failed = !until;
  held.until = until ? *until : 0;
  held.asked = asked;
  co_return {};
}

}  // namespace

io::Task<parts::NodeTime> time_beside(Engine& engine, std::string_view key) {
  const resp::Value now =
      co_await cluster::call(engine.sender(), Command::eval(time_script, cluster::slot_of(key), 1, key));
  co_return parts::node_time(now.integer);
}

io::Task<std::optional<rules::RuleState>> recorded_state(Engine& engine, const LiveRule& rule,
                                                         std::string_view key) {
  const rules::Record record = co_await current_record(engine);
  if (!has_rule(record, rule)) co_return std::nullopt;
  const rules::RecordedRule* first = rules::first_rule(record, key);
  const bool is_its = first != nullptr && first->number == rule.number;
  co_return is_its ? first->state : rules::RuleState::removed;
}

std::optional<std::int64_t> permit_at_hand(Engine& engine, const LiveRule& rule, std::string_view key) {
  const LiveRule* present = engine.rules()->find(key);
  if (present == nullptr || present->number != rule.number) return 0;
  Permit& held = permit_for(engine, rule.number, key);
  if (!held.asked) return std::nullopt;
  const io::Duration age = engine.store().now() - *held.asked;
  if (age > use_time && !held.has_failed) return std::nullopt;
  if (age > use_time / 2 && !held.is_renewing) engine.spawn(renew(engine, rule, std::string{key}, held));
  return held.until;
}

io::Task<std::int64_t> permit(Engine& engine, const LiveRule& rule, std::string_view key) {
  if (const auto until = permit_at_hand(engine, rule, key)) co_return *until;
  Permit& held = permit_for(engine, rule.number, key);
  co_await renew(engine, rule, std::string{key}, held);
  co_return held.until;
}

}  // namespace keyfan
