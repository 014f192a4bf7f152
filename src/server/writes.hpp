#pragma once

#include "server/routes.hpp"

// Enters writes in Shared::changes. Each is entered once, after it ran or may have run and before its client
// hears of it. A grouped key's write also counts for its object, so its reader must watch both names.
namespace keyfan::server {

struct Pending;
class Worker;

/// For a client's request that is no read. EXEC enters its commands itself.
void count_write(Worker& worker, const Pending& pending);
/// For any command.
void count_write(Worker& worker, const Call& call);

}  // namespace keyfan::server
