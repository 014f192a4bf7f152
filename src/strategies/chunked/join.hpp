#pragma once

#include "strategies/chunked/value.hpp"

namespace keyfan::strategies::chunked {

/// Makes a short split string plain again, with writes held, so that none is lost. Does nothing if someone
/// else changes the key first.
io::Task<> join(Engine& engine, Value value);

}  // namespace keyfan::strategies::chunked
