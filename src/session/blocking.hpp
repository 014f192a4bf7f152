#pragma once

#include "session/routes.hpp"

// The blocking commands of lists, sorted sets and streams.
namespace keyfan::server {

/// Runs one, for as long as it asks and its client stays.
Reply run_blocking(Session& session, Call call);

/// Whether the engine must serve it, because a key is under a splitting rule and the words are in order.
bool blocks_on_split_keys(const Engine& engine, const Call& call);
/// Runs such a command through the engine as inside MULTI, where it does not wait.
Reply run_without_blocking(Engine& engine, Call call);

}  // namespace keyfan::server
