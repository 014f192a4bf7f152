#pragma once

#include "session/routes.hpp"

namespace keyfan::server {

/// KEYFAN SLOWLOG GET, LEN and RESET, over the logs of all threads.
Reply slowlog(Session& session, Call call);

}  // namespace keyfan::server
