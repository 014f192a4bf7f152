#pragma once

#include <cstdint>
#include <vector>

#include "cluster/sender.hpp"
#include "io/task.hpp"

namespace keyfan::server::databases {

/// Exact up to a thousand names in the database's slot, and an estimate beyond.
struct Census {
  unsigned database = 0;
  config::Address node;
  std::int64_t keys = 0;
  std::int64_t expiring = 0;
  std::int64_t bytes = 0;  ///< Only if it was asked to weigh.
};

/// Of those of these numbered databases whose nodes answer. Never fails.
io::Task<std::vector<Census>> take_census(cluster::Sender& sender, std::vector<unsigned> numbers,
                                          bool weighs);

}  // namespace keyfan::server::databases
