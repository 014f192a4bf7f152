#pragma once

#include "rules/database.hpp"
#include "session/session.hpp"

// KEYS, DBSIZE and FLUSHDB in a numbered database. They go in steps of a thousand names, so none stalls the
// node.
namespace keyfan::server::databases {

Reply keys(Session& session, Call call);
Reply size(Session& session);
Reply flush(Session& session);

}  // namespace keyfan::server::databases
