#include "server/dispatch.hpp"
#include "server/session.hpp"
#include "server/worker.hpp"

// The reads that the proxy serves from what it keeps.
namespace keyfan::server {

std::optional<bool> Dispatch::divert(const config::Rule& /*keeper*/, Claim /*claim*/) { return std::nullopt; }

}  // namespace keyfan::server
