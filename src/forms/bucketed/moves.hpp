#pragma once

#include <string>

#include "engine/engine.hpp"
#include "forms/bucketed/collection.hpp"
#include "forms/bucketed/size.hpp"

// The moves of a split collection: to another number of buckets, and back into an ordinary key.
namespace keyfan::bucketed {

/// Moves the stable key that `seen` showed, of about this size. False if someone else came first.
io::Task<bool> move_into(Engine& engine, const Collection& type, parts::Seen seen, const LiveRule& rule,
                         std::uint32_t buckets, Size size);

/// For CollectionForm, for a split key of any bucketed kind.
io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule);
bool misfits(const parts::Descriptor& descriptor, const LiveRule& rule);
io::Task<bool> reshape(Engine& engine, parts::Seen seen, const LiveRule& rule);

}  // namespace keyfan::bucketed
