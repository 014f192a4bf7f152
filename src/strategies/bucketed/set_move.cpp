#include <algorithm>
#include <limits>

#include "cluster/errors.hpp"
#include "strategies/bucketed/set.hpp"
#include "strategies/bucketed/whole.hpp"
#include "strategies/several_keys.hpp"

namespace keyfan::strategies::bucketed {
namespace {

using cluster::Command;

const cluster::Script unlock_script{
    "allow-oom",
#include "strategies/bucketed/unlock.lua.inc"
};

/// `name key member`, wherever the key's members lie. An error is a failure.
io::Task<bool> on_member(Engine& engine, std::string_view name, std::string_view key,
                         std::string_view member) {
  std::vector<std::string> words{std::string{name}, std::string{key}, std::string{member}};
  const resp::Frame reply = co_await engine.step(std::move(words));
  if (resp::is_error(reply)) co_await io::fail(std::string{resp::payload(reply)});
  co_return resp::payload(reply) == "1";
}

/// `locked` is from before the lock was asked for.
Reply move_member(Engine& engine, Call call, io::Instant locked) {
  const std::string_view from = call.words[1];
  const std::string_view to = call.words[2];
  const std::string_view member = call.words[3];
  const bool present = co_await on_member(engine, "SISMEMBER", from, member);
  if (from == to) co_return resp::integer(present ? 1 : 0);
  if (!present) {
    // Redis faults the destination's type only if the source exists.
    const parts::Seen source = co_await engine.store().open(std::string{from});
    if (source->exists()) co_await on_member(engine, "SISMEMBER", to, member);
    co_return resp::integer(0);
  }
  co_await on_member(engine, sets.add, to, member);
  if (engine.store().now() - locked > parts::owner_time / 2)
    co_return resp::error(cluster::unknown_outcome("SMOVE took too long, and left the member in both sets"));
  co_await cluster::after_effect(on_member(engine, sets.remove, from, member));
  co_return resp::integer(1);
}

bool may_cross_slots(const Engine& engine, const Call& call) {
  return std::ranges::any_of(call.words.subspan(1, 2), [&](std::string_view key) {
    const LiveRule* rule = engine.rules()->find(key);
    return rule != nullptr && rule->strategy == config::Strategy::bucketed_set;
  });
}

}  // namespace

Reply smove(Engine& engine, Call call) {
  if (!is_in_one_slot(call) && !may_cross_slots(engine, call)) co_return resp::error(cluster::cross_slot);
  auto native = co_await try_natively(engine, call);
  if (native) co_return std::move(*native);

  // Moves of one member take turns. Two out of one set would otherwise both succeed, and two in opposite
  // directions would each remove what the other has added.
  const std::string lock =
      std::string{parts::reserved_prefix} +
      "smove:" + std::to_string(parts::bucket_of(call.words[3], std::numeric_limits<std::uint32_t>::max()));
  const std::uint64_t token = engine.store().random();
  io::Instant asked;
  for (parts::Patience patience{engine.sender()};;) {
    asked = engine.store().now();
    Command take = Command::on_key("SET", lock, token, "NX", "PX", parts::owner_time.count());
    const resp::Value taken = co_await cluster::call(engine.sender(), std::move(take));
    if (!taken.is_null()) break;
    const auto waited = co_await io::attempt(patience.wait());
    if (!waited) co_return resp::error(cluster::not_run("another SMOVE of that member is under way"));
  }
  auto reply = co_await io::attempt(move_member(engine, call, asked));
  // A removal of unknown outcome may still arrive, so then the lock stays until it expires.
  if (reply || !cluster::says_unknown_outcome(reply.failure.message)) {
    Command unlock = Command::eval(unlock_script, cluster::slot_of(lock), 1, lock, token);
    co_await cluster::frame(engine.sender(), std::move(unlock));
  }
  co_return reply ? std::move(*reply) : resp::error(reply.failure.message);
}

}  // namespace keyfan::strategies::bucketed
