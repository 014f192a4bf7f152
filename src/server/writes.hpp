#pragma once

#include "server/routes.hpp"

// Enters writes in Shared::changes. Each is entered once, after it ran or may have run and before its client
// hears of it. A grouped key's write also counts for its object, so its reader must watch both names.
namespace keyfan::server {

struct Pending;
class Worker;

/// For a client's request that is no read. EXEC enters its commands itself.
void count_write(Worker& worker, const Pending& pending);
/// Instead, for a request whose `followed` is set: also tells `top` or `touch_every` its outcome. False if it
/// has done neither.
bool follow_write(Session& session, const Pending& pending, std::string_view reply);
/// For any command.
void count_write(Worker& worker, const Call& call);

}  // namespace keyfan::server
