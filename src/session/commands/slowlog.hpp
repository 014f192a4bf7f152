#pragma once

#include "session/routes.hpp"

namespace keyfan::server {

/// SLOWLOG, or KEYFAN SLOWLOG, over the logs of all threads.
Reply slowlog(Session& session, Call call);

}  // namespace keyfan::server
