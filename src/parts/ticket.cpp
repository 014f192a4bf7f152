#include "parts/ticket.hpp"

#include "cluster/errors.hpp"
#include "cluster/owner.hpp"
#include "cluster/topology.hpp"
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

/// Asks the node that the slot map names, and follows no redirect, since a barrier for the slot waits there.
io::Task<bool> is_used_on_owner(cluster::Sender& sender, std::string name) {
  const config::Address* owner = cluster::owner_address(sender.topology(), cluster::slot_of(name));
  if (owner == nullptr) co_return false;
  Command ask = Command::on_node(*owner, "GET", name);
  const resp::Value state = co_await cluster::try_call(sender, std::move(ask));
  co_return state.text == "used";
}

}  // namespace

Command open(const std::string& name) {
  return Command::eval(open_script, cluster::slot_of(name), 1, name, unused_time.count());
}

io::Task<bool> settle(cluster::Sender& sender, std::string name) {
  const cluster::Slot slot = cluster::slot_of(name);
  const Command script = Command::eval(settle_script, slot, 1, name);
  // It is asked again after each wait in vain, since a failover may have changed the answer.
  for (unsigned waits = 0; waits < most_waits; ++waits) {
    const ReplicaBarrier barrier{sender};
    const bool is_in_place = co_await is_used_on_owner(sender, name);
    if (is_in_place) {
      const bool replicated = co_await barrier.pass(slot);
      if (replicated) co_return true;
      continue;
    }
    const resp::Value used = co_await cluster::call(sender, script);
    // A void ticket leaves the source its value, so there lag is passed over.
    if (used.integer != 1 && waits > 0) co_return false;
    // A used one may lie on any node, as its slot has just moved.
    const std::optional<cluster::Slot> where = used.integer == 1 ? std::nullopt : std::optional{slot};
    const bool replicated = co_await barrier.pass(where);
    if (replicated) co_return used.integer == 1;
  }
  co_await io::fail(cluster::not_run("the key is being renamed, and a replica of its destination lags"));
  co_return false;
}

}  // namespace keyfan::parts::ticket
