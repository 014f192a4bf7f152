#pragma once

#include <optional>

#include "engine/engine.hpp"

// A command runs on a passing copy of its key's value, so that its reply and errors are Redis's own.
namespace keyfan::grouped {

/// The words of a command on one key, with the slot's stand-in as that key.
std::vector<std::string> on_stand_in(const Call& call, cluster::Slot slot);

/// Whether the reply may hold an integer that Lua would round.
bool has_wide_reply(const Call& call);

/// Gives the reply of a script that runs the command. If that is wide, the script must leave the old value in
/// the stand-in, and the command runs there once more, in the same atomic step, for its exact reply.
Reply run_script(Engine& engine, Call call, cluster::Slot slot, cluster::Command script);

/// Runs a read on copies of these values, one for each of its keys.
Reply on_copies(Engine& engine, Call call, std::vector<resp::Value> values);

}  // namespace keyfan::grouped
