#include "strategies/grouped/draining.hpp"

#include <map>

#include "cluster/errors.hpp"
#include "parts/record_keeper.hpp"
#include "resp/framer.hpp"
#include "strategies/grouped/mirror.hpp"
#include "strategies/permit.hpp"

namespace keyfan::strategies::grouped {
namespace {

static_assert(parts::reread_time + landing_time <= parts::step_time);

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
  parts::Reading reading = co_await parts::read_record(engine.sender());
  if (!reading.record) co_await io::fail(reading.record.failure.message);
  const std::vector<config::Rule> no_file;
  const parts::RuleSet rules{reading.record->live(no_file), no_file};
  if (call.keys.size() > 1 || rules.find(call.key()) != nullptr)
    co_await io::fail(std::string{parts::outdated});
  co_return co_await cluster::frame(engine.sender(), as_sent(call));
}

/// Fails if the rule was removed before a string had the command's outcome.
io::Task<> mirror_keys(Engine& engine, Call call, const LiveRule& rule, std::optional<Draining> checked) {
  std::vector<io::Task<Mirrored>> copies;
  copies.reserve(call.keys.size());
  for (std::size_t i = 0; i < call.keys.size(); ++i)
    copies.push_back(mirror(engine, call.key(i), rule, !call.info->read_only, std::exchange(checked, {})));
  const std::vector<Mirrored> outcomes = co_await io::all(std::move(copies));
  if (std::ranges::count(outcomes, Mirrored::removed) > 0) co_await io::fail(std::string{parts::outdated});
  co_return {};
}

io::Task<> mirror_if_inactive(Engine& engine, Call call, const LiveRule& rule) {
  const auto state = co_await recorded_state(engine, rule, call.key());
  if (state != parts::RuleState::draining && state != parts::RuleState::removed) co_return {};
  co_return co_await mirror_keys(engine, call, rule, std::nullopt);
}

Reply while_draining(Engine& engine, Call call, const LiveRule& rule, Reply on_fields) {
  const std::optional<Draining> checked = co_await check_draining(engine, call.key(), rule);
  if (!checked) co_return co_await on_strings(engine, call, rule);
  resp::Frame reply = co_await std::move(on_fields);
  // A read mirrors too: what it shows may come from a writer that died halfway.
  io::Task<> copying = mirror_keys(engine, call, rule, checked);
  if (!call.info->read_only) copying = cluster::after_effect(std::move(copying));
  if (!resp::is_error(reply)) co_await std::move(copying);
  co_return std::move(reply);
}

Reply timed(Engine& engine, Call call, const LiveRule& rule, Reply write) {
  const io::Instant start = engine.store().now();
  auto reply = co_await io::attempt(std::move(write));
  io::Instant& doubted_until = engine.local<Doubt>().until;
  if (engine.store().now() - start > landing_time) doubted_until = engine.store().now() + landing_time;
  if (!reply) co_await io::fail(reply.failure.message);
  if (start < doubted_until && !resp::is_error(*reply))
    co_await cluster::after_effect(mirror_if_inactive(engine, call, rule));
  co_return std::move(*reply);
}

}  // namespace

Reply keep_mirrors(Engine& engine, Call call, const LiveRule& rule, Reply on_fields) {
  if (rule.draining) return while_draining(engine, call, rule, std::move(on_fields));
  return call.info->read_only ? std::move(on_fields) : timed(engine, call, rule, std::move(on_fields));
}

}  // namespace keyfan::strategies::grouped
