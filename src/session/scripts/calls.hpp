#pragma once

#include <string>
#include <vector>

#include "session/pending.hpp"
#include "session/routes.hpp"

namespace keyfan::server {
class Worker;
}

/// EVAL, EVALSHA, FCALL and their _RO forms.
///
/// A script can return any error after it has written: MOVED, TRYAGAIN, NOSCRIPT. So each is sent in a
/// transaction of its own, where its reply is an element of EXEC's and cannot be taken for a node's refusal.
namespace keyfan::server::scripts {

/// Starts a script: pipelined where it can be, and otherwise alone on its slot.
bool respond(Dispatch& request);
/// The latter.
Reply run(Session& session, Call call);

/// Prepares the requests of a transaction: each EVALSHA of a script that the proxy knows and the cluster has
/// not flushed becomes an EVAL, which cannot get NOSCRIPT. Costs one round trip if there is any. Never fails.
io::Task<> spell_out(Worker& worker, std::vector<io::Bytes>& requests);

/// For each digest, whether EVALSHA would find it on every node.
io::Task<std::vector<bool>> usable(Worker& worker, resp::Words digests);

}  // namespace keyfan::server::scripts
