#pragma once

#include <string>

#include "engine/engine.hpp"

// The moves of a split list. Each is a series of steps that commands take too, and that leave the list whole,
// so none holds a write, has an owner or needs an abort.
namespace keyfan::segmented {

/// A list's shape is the size to which its segments were cut.
inline std::string shape_for(const LiveRule& rule) { return std::to_string(rule.layout.segment); }

/// The hooks of Strategy.
io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule);
bool misfits(const parts::Descriptor& descriptor, const LiveRule& rule);
io::Task<bool> reshape(Engine& engine, parts::Seen seen, const LiveRule& rule);

}  // namespace keyfan::segmented
