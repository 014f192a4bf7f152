#pragma once

#include <vector>

#include "cluster/sender.hpp"
#include "config/settings.hpp"
#include "upkeep/sampler.hpp"

namespace keyfan::upkeep {

/// Scans the primaries once, and samples each key that one of the rules matches. It goes on only while the
/// sampler has nothing waiting, so keys that are being written come first.
io::Task<> sample_existing_keys(cluster::Sender& sender, Sampler& sampler, std::vector<config::Rule> rules);

}  // namespace keyfan::upkeep
