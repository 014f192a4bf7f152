#include "server/dispatch.hpp"
#include "server/session.hpp"
#include "server/worker.hpp"

// The reads that the proxy serves from what it keeps.
namespace keyfan::server {

std::optional<bool> Dispatch::divert(const config::Rule& keeper, Claim claim) {
  if (keeper.touch_every && call_.info->name == "getex") return touch(keeper, claim);
  if (keeper.top) {
    if (const auto served = from_top(keeper, claim)) return served;
  }
  return std::nullopt;
}

}  // namespace keyfan::server
