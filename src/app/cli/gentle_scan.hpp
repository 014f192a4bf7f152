#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "insight/advice/probe.hpp"
#include "io/progress.hpp"

namespace keyfan::cli {

/// What a scan does with the keys of one shard.
struct ShardVisit {
  /// Takes some names, none of them keyfan's own. The probe asks the node that has them.
  std::function<io::Task<>(const advice::Probe&, std::vector<std::string>)> page;
  /// Called once every page has come.
  std::function<void()> end = [] {};
};

/// Goes through all shards at once, at `rate` keys a second on each: on a replica where one is in sync, and
/// otherwise on the primary. If the replica fails, the shard starts again with a new visit.
io::Task<> scan_gently(cluster::Sender& sender, std::vector<cluster::Primary> shards, std::size_t rate,
                       io::Progress& progress, std::function<ShardVisit()> begin);

}  // namespace keyfan::cli
