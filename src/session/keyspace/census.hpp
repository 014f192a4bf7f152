#pragma once

#include <cstdint>
#include <vector>

#include "engine/engine.hpp"

namespace keyfan::server::keyspace {

/// How a node's stored names relate to logical keys.
struct Census {
  std::int64_t keys = 0;
  std::int64_t expiring = 0;
};

/// The logical keys on a node that stores `stored` outside the numbered databases. Exact up to a thousand
/// names, and beyond that scaled from so many, since INFO must stay quick.
io::Task<Census> take_census(Engine& engine, config::Address node, Census stored);

}  // namespace keyfan::server::keyspace
