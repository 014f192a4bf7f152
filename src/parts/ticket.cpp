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

}  // namespace

Command open(const std::string& name) {
  return Command::eval(open_script, cluster::slot_of(name), 1, name, unused_time.count());
}

io::Task<bool> settle(cluster::Sender& sender, std::string name) {
  const cluster::Slot slot = cluster::slot_of(name);
  const Command script = Command::eval(settle_script, slot, 1, name);
  const ReplicaBarrier barrier{sender};
  resp::Value used = co_await cluster::call(sender, script);
  const bool replicated = co_await barrier.pass(slot);
  // A failover may have changed the answer. Mere lag is passed over, since nobody can use the source
  // meanwhile.
  if (!replicated) used = co_await cluster::call(sender, script);
  co_return used.integer == 1;
}

}  // namespace keyfan::parts::ticket
