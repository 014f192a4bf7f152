#include "parts/turn.hpp"

#include "parts/layout.hpp"

namespace keyfan::parts {
namespace {

const cluster::Script turn_script{
    "allow-oom",
#include "parts/janitor_turn.lua.inc"
};

}  // namespace

io::Task<bool> take_turn(cluster::Sender& sender, std::string job, Millis length, bool prolonging) {
  const std::string lock = std::string{reserved_prefix} + "janitor:" + job;
  const resp::Value turn = co_await cluster::try_call(
      sender,
      cluster::Command::eval(turn_script, cluster::slot_of(lock), 1, lock, length.count(), prolonging));
  // With the lock's node down, the others still need the job done.
  co_return turn.is_error() || turn.integer == 1;
}

}  // namespace keyfan::parts
