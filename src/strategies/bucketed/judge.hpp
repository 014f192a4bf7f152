#pragma once

#include <string>

#include "strategies/bucketed/collection.hpp"
#include "strategies/engine.hpp"

namespace keyfan::strategies::bucketed {

/// Strategy::judge for a collection: moves the key until it has the buckets that its rule wants for its size.
io::Task<double> judge(Engine& engine, const Collection& type, std::string key, const LiveRule& rule);

/// Strategy::tidy for a collection. It also has a key judged that a dead mover left in one part.
io::Task<> tidy(Engine& engine, const Collection& type, parts::Seen seen);

}  // namespace keyfan::strategies::bucketed
