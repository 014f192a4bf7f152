#include "forms/grouped/draining.hpp"

#include <map>

#include "engine/permit.hpp"
#include "forms/grouped/mirror.hpp"
#include "resp/framer.hpp"
#include "rules/record_keeper.hpp"

namespace keyfan::grouped {
namespace {

static_assert(rules::reread_time + landing_time <= rules::step_time);

/// The head start of writes that were under way at a rule's removal. One that finds its string changed by a
/// later write cannot tell its outcome.
constexpr parts::Millis head_start{100};

/// When this thread first found each rule removed, ahead of its proxy.
struct Removals {
  std::map<std::uint32_t, io::Instant> found;
};

/// After a slow write the process may have stalled, so its rules may be old for that write's next try too.
struct Doubt {
  io::Instant until;
};

Reply on_strings(Engine& engine, Call call, const LiveRule& rule) {
  const io::Instant now = engine.store().now();
  const io::Instant found = engine.local<Removals>().found.try_emplace(rule.number, now).first->second;
  if (now < found + head_start) co_await io::sleep(engine.sender().clock(), found + head_start - now);
  // Under another rule the key's own name may not be all of it, so the proxy must catch up first.
  rules::Reading reading = co_await rules::read_record(engine.sender());
  if (!reading.record) co_await io::fail(reading.record.failure);
  const std::vector<config::Rule> no_file;
  const RuleSet rules{reading.record->live(no_file), no_file};
  if (call.keys.size() > 1 || rules.find(call.key()) != nullptr) co_await io::start_over();
  co_return co_await cluster::frame(engine.sender(), as_sent(call));
}

/// Fails if the rule was removed before a string had the command's outcome.
io::Task<> mirror_keys(Engine& engine, Call call, const LiveRule& rule, std::optional<Draining> checked) {
  std::vector<io::Task<Mirrored>> copies;
  copies.reserve(call.keys.size());
  for (std::size_t i = 0; i < call.keys.size(); ++i)
    copies.push_back(mirror(engine, call.key(i), rule, !call.spec->read_only, std::exchange(checked, {})));
  const std::vector<Mirrored> outcomes = co_await io::all(std::move(copies));
  if (std::ranges::count(outcomes, Mirrored::removed) > 0) co_await io::start_over();
  co_return {};
}

io::Task<> mirror_if_inactive(Engine& engine, Call call, const LiveRule& rule) {
  const auto state = co_await recorded_state(engine, rule, call.key());
  if (state != rules::RuleState::draining && state != rules::RuleState::removed) co_return {};
  co_return co_await mirror_keys(engine, call, rule, std::nullopt);
}

Reply while_draining(Engine& engine, Call call, const LiveRule& rule, Reply on_fields) {
  const std::optional<Draining> checked = co_await check_draining(engine, call.key(), rule);
  if (!checked) co_return co_await on_strings(engine, call, rule);
  resp::Frame reply = co_await std::move(on_fields);
  // A read mirrors too: what it shows may come from a writer that died halfway.
  if (resp::is_error(reply)) co_return std::move(reply);
  co_await io::took_effect(!call.spec->read_only);
  co_await mirror_keys(engine, call, rule, checked);
  co_return std::move(reply);
}

Reply timed(Engine& engine, Call call, const LiveRule& rule, Reply write) {
  const io::Instant start = engine.store().now();
  auto reply = co_await io::attempt(std::move(write));
  io::Instant& doubted_until = engine.local<Doubt>().until;
  if (engine.store().now() - start > landing_time) doubted_until = engine.store().now() + landing_time;
  if (!reply) co_await io::fail(reply.failure);
  if (resp::is_error(*reply)) co_return std::move(*reply);
  co_await io::took_effect();
  if (start < doubted_until) co_await mirror_if_inactive(engine, call, rule);
  co_return std::move(*reply);
}

}  // namespace

Reply keep_mirrors(Engine& engine, Call call, const LiveRule& rule, Reply on_fields) {
  if (rule.draining) return while_draining(engine, call, rule, std::move(on_fields));
  return call.spec->read_only ? std::move(on_fields) : timed(engine, call, rule, std::move(on_fields));
}

}  // namespace keyfan::grouped
