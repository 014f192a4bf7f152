#pragma once

#include "engine/engine.hpp"

// The hooks by which `keyfan migrate` gives a split string other parts, or none.
namespace keyfan::chunked {

bool misfits(const parts::Descriptor& descriptor, const LiveRule& rule);
io::Task<bool> reshape(Engine& engine, parts::Seen seen, const LiveRule& rule);
io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule);

}  // namespace keyfan::chunked
