#include "upkeep/seeds.hpp"

#include <iostream>

#include "cluster/primaries.hpp"
#include "cluster/topology.hpp"
#include "upkeep/survey.hpp"

namespace keyfan::upkeep {

io::Task<> reach_cluster(cluster::Sender& sender, const std::vector<config::Address>& seeds) {
  std::vector<io::Task<Probe>> questions;
  questions.reserve(seeds.size());
  for (const config::Address& seed : seeds) questions.push_back(probe(sender, seed));
  const std::vector<Probe> probes = co_await io::all(std::move(questions));
  bool reached = false;
  for (const Probe& probe : probes) {
    if (probe.verdict == Probe::Verdict::usable) {
      reached = true;
    } else {
      std::cerr << "keyfan: seed " << probe.complaint << '\n';
    }
  }
  if (!reached) co_await io::fail("no cluster is reachable");

  co_await io::attempt(cluster::known_primaries(sender));
  if (sender.topology().primaries().empty()) {
    co_await io::fail(
        "no seed gives a slot map: the cluster has no slots assigned, or the user may not run CLUSTER SLOTS");
  }
  co_return {};
}

}  // namespace keyfan::upkeep
