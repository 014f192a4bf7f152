#pragma once

#include "engine/engine.hpp"

/// RENAME, RENAMENX and COPY, between any two slots and rules.
namespace keyfan::rename {

/// In one atomic step if both keys are plain and share a slot.
Reply execute(Engine& engine, Call call);

/// Finishes or undoes every rename whose owner has missed its deadline.
io::Task<> finish_abandoned(Engine& engine);

}  // namespace keyfan::rename
