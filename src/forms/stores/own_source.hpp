#pragma once

#include <functional>

#include "forms/splitting/split_form.hpp"
#include "forms/stores/hold.hpp"

/// Commands that store a result into one of their own sources, and that Redis cannot run as they are. No
/// write to the destination may fall between reading and replacing it. So a split one is held meanwhile. One
/// that is not split cannot be held, and Redis runs the command on it in place; see Staging.
namespace keyfan::stores {

/// For a command whose first key is its destination.
bool reads_destination(const Call& call);

/// Runs whichever of the two fits the destination. `held` reads its parts where they lie aside, and replaces
/// or removes the very descriptor that the hold shows.
Reply onto_own_source(Engine& engine, Call call, std::function<Reply(Hold&)> held,
                      std::function<Reply()> in_place);

}  // namespace keyfan::stores
