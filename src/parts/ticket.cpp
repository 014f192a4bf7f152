#include "parts/ticket.hpp"

#include "parts/replicas.hpp"

namespace keyfan::parts::ticket {
namespace {

using cluster::Command;

const cluster::Script open_script{"allow-oom", "return redis.call('SET', KEYS[1], 'open', 'PX', ARGV[1])"};
const cluster::Script settle_script{
    "allow-oom",
#include "parts/ticket.lua.inc"
};

constexpr Millis unused_time{60'000};
/// Each takes up to a quarter of the timeout.
constexpr unsigned most_waits = 3;

}  // namespace

std::string name(std::string_view start, cluster::Slot slot, Id id) {
  return std::string{start} + "ticket:{" + std::string{cluster::tag_for(slot)} + "}:" + text_of(id);
}

Command open(const std::string& name) {
  return Command::eval(open_script, cluster::slot_of(name), 1, name, unused_time.count());
}

io::Task<bool> settle(cluster::Sender& sender, std::string name, cluster::Slot source) {
  const cluster::Slot slot = cluster::slot_of(name);
  const Command script = Command::eval(settle_script, slot, 1, name);
  // It is asked again after each wait in vain, since a failover may have changed the answer.
  for (unsigned waits = 0; waits < most_waits; ++waits) {
    const ReplicaBarrier barrier{sender};
    const resp::Value used = co_await cluster::call(sender, script);
    // A void ticket leaves the source its value, so there lag is passed over.
    if (used.integer != 1 && waits > 0) co_return false;
    const bool replicated = co_await barrier.pass_before(slot, source);
    if (replicated) co_return used.integer == 1;
  }
  co_await io::fail(io::not_run("the key is being renamed, and a replica of its destination lags"));
  co_return false;
}

}  // namespace keyfan::parts::ticket
