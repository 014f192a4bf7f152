#pragma once

#include "session/routes.hpp"

namespace keyfan::server::keyspace {

/// FLUSHALL and FLUSHDB. Each node is flushed once, so a write that follows its node's flush stays. Once it
/// has answered, no proxy reads or writes a part or a copy from before it.
Reply flush(Session& session, Call call);

}  // namespace keyfan::server::keyspace
