#pragma once

#include "server/routes.hpp"

// The blocking commands of lists, sorted sets and streams.
namespace keyfan::server {

/// For a command with Redis's `blocking` flag. False for XREAD and XREADGROUP without BLOCK.
bool may_block(const Call& call);

/// Whether keyfan knows the command that does the same without waiting.
bool has_plain_form(const Call& call);

/// Runs such a command, for as long as it asks and its client stays.
Reply run_blocking(Session& session, Call call);

/// Whether the engine must serve it, because a key is under a splitting rule and the words are in order.
bool blocks_on_split_keys(const strategies::Engine& engine, const Call& call);
/// Runs such a command through the engine as inside MULTI, where it does not wait.
Reply run_without_blocking(strategies::Engine& engine, Call call);

}  // namespace keyfan::server
