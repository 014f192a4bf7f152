#pragma once

#include "engine/engine.hpp"
#include "forms/grouped/place.hpp"

namespace keyfan::grouped {

/// Deletes a field that a removed rule has left, and says whether it was there. Fails with io::outdated,
/// having changed nothing, once the object's node has passed `until`.
io::Task<bool> drop_kept_field(Engine& engine, Place place, parts::NodeTime until);

}  // namespace keyfan::grouped
