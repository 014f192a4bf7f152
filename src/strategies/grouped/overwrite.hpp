#pragma once

#include <optional>
#include <string>

#include "strategies/engine.hpp"

/// `SET user.mary` would erase `user.mary-jane`, which to its client is another key. So a command that
/// overwrites a key of any type is refused where that is an object, unless it puts another hash there.
namespace keyfan::strategies::grouped {

/// The error that the command gets if a key that it overwrites turns out to be an object; empty if none can
/// be.
std::string overwrite_refusal(const Engine& engine, const Call& call);

/// The command and that check as one script, if it needs the check and its keys share a slot. For plain keys.
std::optional<cluster::Command> sparing_objects(const Engine& engine, const Call& call);

/// The check alone, for keys under any rules. Fails with the error.
io::Task<> spare_objects(Engine& engine, Call call);

}  // namespace keyfan::strategies::grouped
