#pragma once

#include <string>

#include "engine/engine.hpp"
#include "forms/bucketed/collection.hpp"

namespace keyfan::bucketed {

/// Strategy::judge for a collection: moves the key until it has the buckets that its rule wants for its size.
io::Task<double> judge(Engine& engine, const Collection& type, std::string key, const LiveRule& rule);

/// The buckets that `rule`, which may be null, wants for a new value of this size; 0 if it is to be plain.
io::Task<std::uint32_t> buckets_for_new(Engine& engine, const Collection& type, const LiveRule* rule,
                                        double elements, double bytes);

/// Strategy::tidy for a collection. It also has a key judged that a dead mover left in one part.
io::Task<> tidy(Engine& engine, const Collection& type, parts::Seen seen);

}  // namespace keyfan::bucketed
