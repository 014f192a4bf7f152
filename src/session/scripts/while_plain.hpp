#pragma once

#include <string>
#include <vector>

#include "cluster/command.hpp"
#include "session/routes.hpp"

namespace keyfan::server {
class Worker;
}

/// Scripts on keys that may be split, under `scripts: while_plain`.
namespace keyfan::server::scripts {

/// Runs the commands, which end in the script of `call`, as one transaction, and only if none of the script's
/// keys is split at that instant. Gives EXEC's reply, whose last elements are theirs. Fails, with nothing
/// run, if a key is split.
///
/// A transaction cannot stop halfway, but EXEC runs nothing once a watched key has changed. So one write
/// carries WATCH, a look that touches any descriptor that it finds, and the transaction. A descriptor that
/// comes before the look is touched by it, and one that comes after is a change itself. With no round trip
/// inside the WATCH, other writers of a hot key hardly ever cause a second try.
Reply run_while_plain(Worker& worker, Call call, std::vector<cluster::Command> commands);

}  // namespace keyfan::server::scripts
