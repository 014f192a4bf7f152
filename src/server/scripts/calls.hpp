#pragma once

#include <string>
#include <vector>

#include "server/pending.hpp"
#include "server/routes.hpp"

namespace keyfan::server {
class Worker;
}

/// EVAL, EVALSHA, FCALL and their _RO forms.
///
/// A script can return any error after it has written: MOVED, TRYAGAIN, NOSCRIPT. So each is sent in a
/// transaction of its own, where its reply is an element of EXEC's and cannot be taken for a node's refusal.
namespace keyfan::server::scripts {

/// The error for a script whose keys the rules or the slots do not allow; empty if they do. Logs a rule's
/// first.
std::string refusal(Worker& worker, const Call& call);

/// Fills in what the script claims. True, with the shortcut filled in, if it can be pipelined.
bool shortcut(Worker& worker, const Call& call, Claim& claim, strategies::Shortcut& shortcut);
/// Runs a script that has no shortcut.
Reply run(Session& session, Call call);
/// Runs a script whose shortcut was turned back.
Reply run_again(Session& session, Call call);

/// Prepares the requests of a transaction: each EVALSHA of a script that the proxy knows and the cluster has
/// not flushed becomes an EVAL, which cannot get NOSCRIPT. Costs one round trip if there is any. Never fails.
io::Task<> spell_out(Worker& worker, std::vector<io::Bytes>& requests);

/// For each digest, whether EVALSHA would find it on every node.
io::Task<std::vector<bool>> usable(Worker& worker, resp::Words digests);

}  // namespace keyfan::server::scripts
