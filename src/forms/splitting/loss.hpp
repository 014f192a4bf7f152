#pragma once

#include <string>
#include <vector>

#include "forms/splitting/split_form.hpp"

// Split keys whose parts have vanished behind keyfan.
namespace keyfan {

/// What the key that `seen` showed has lost, in words; empty if nothing. It only reads. Fails with
/// io::outdated if the key is moving.
io::Task<std::string> find_loss(Engine& engine, parts::Seen seen);

/// Logs `message`. Unless the key is one that Redis may evict in part, it also counts as damaged. Never
/// fails.
io::Task<> report_loss(Engine& engine, parts::Seen seen, std::string message);

/// For `SplitForm::lost_parts`: those of `names` whose question, at the same place, gives 0 or WRONGTYPE.
io::Task<std::vector<std::string>> denied(Engine& engine, std::vector<std::string> names,
                                          std::vector<cluster::Command> questions);

/// Removes a key that has lost a part, and fails with io::outdated: it is a miss, never zeros.
io::Task<> give_up(Engine& engine, parts::Seen seen);

/// `find_loss` and `report_loss`, for an audit.
io::Task<> examine(Engine& engine, parts::Seen seen);

}  // namespace keyfan
