#pragma once

#include <functional>
#include <string>
#include <vector>

#include "migrate/run.hpp"
#include "parts/index.hpp"

namespace keyfan::migration {

struct Sweep {
  std::string label;
  /// Whether a key that it missed would be hidden later. Then it waits until no slot is migrating.
  bool must_miss_none = false;
  /// Takes a page of stored names, keyfan's own included, and gives the work on each key that needs some.
  std::function<io::Task<std::vector<io::Task<>>>(std::vector<std::string> names)> work_for;
};

/// Goes through every primary, showing progress. False if slots changed hands meanwhile, so that keys may
/// have been missed.
io::Task<bool> sweep(Run& run, Sweep job);

/// Those entries of the index that `wanted` picks.
io::Task<std::vector<parts::index::Entry>> indexed(cluster::Sender& sender,
                                                   std::function<bool(const parts::index::Entry&)> wanted);

}  // namespace keyfan::migration
