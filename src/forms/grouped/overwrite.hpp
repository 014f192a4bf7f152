#pragma once

#include <optional>
#include <string>

#include "engine/engine.hpp"

/// `SET user.mary` would erase `user.mary-jane`, which to its client is another key. So a command that
/// overwrites a key of any type is refused where that is an object, unless it puts another hash there.
namespace keyfan::grouped {

/// HostGuard's `may_erase`, `erasure_error`, `guarded` and `check`.
bool may_overwrite(const Call& call, const RuleSet& rules);
std::string overwrite_refusal(const Call& call, const RuleSet& rules);
std::optional<cluster::Command> sparing_objects(const Call& call, const RuleSet& rules);
io::Task<> spare_objects(Engine& engine, Call call);

}  // namespace keyfan::grouped
