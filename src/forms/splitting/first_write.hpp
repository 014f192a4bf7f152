#pragma once

#include "engine/engine.hpp"

/// `split_at: 0` splits a collection from its first write: the write that creates it is answered once it is
/// split. A key that existed before may be of any size, so it is left to the background.
namespace keyfan::first_write {

/// Whether this command on one key may be such a write.
bool may_be(Engine& engine, const Call& call, const LiveRule& rule);

/// As Engine::execute. If the split fails, the reply stands and the background tries again.
Reply execute(Engine& engine, Call call);

}  // namespace keyfan::first_write
