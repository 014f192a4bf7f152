#include "forms/bucketed/shortfall.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cluster/topology.hpp"
#include "forms/bucketed/size.hpp"

namespace keyfan::bucketed {
namespace {

/// Any run of buckets lies evenly on the nodes.
constexpr std::uint32_t most_buckets_read = 1024;
/// Bounds on the chance that a sound node is called short. An empty one is the usual sign of a loss.
constexpr double chance_if_empty = 1e-3;
constexpr double chance_otherwise = 1e-7;
constexpr double least_shortfall = 0.1;

double sum_of(const Lengths& lengths) {
  return static_cast<double>(std::accumulate(lengths.begin(), lengths.end(), std::int64_t{0}));
}

/// How much more the buckets of one node differ than chance would have it, as after a client has removed what
/// half a SCAN gave it.
double unevenness(std::span<const Lengths> nodes) {
  double deviations = 0;
  double freedom = 0;
  for (const Lengths& node : nodes) {
    const double total = sum_of(node);
    if (total == 0) continue;
    const double mean = total / static_cast<double>(node.size());
    for (const std::int64_t length : node)
      deviations += std::pow(static_cast<double>(length) - mean, 2) / mean;
    freedom += static_cast<double>(node.size() - 1);
  }
  return std::max(1.0, deviations / std::max(freedom, 1.0));
}

}  // namespace

std::vector<std::size_t> short_nodes(std::span<const Lengths> nodes) {
  double elements = 0;
  double buckets = 0;
  for (const Lengths& node : nodes) {
    elements += sum_of(node);
    buckets += static_cast<double>(node.size());
  }
  std::vector<std::size_t> found;
  const double trials = elements / unevenness(nodes);
  for (std::size_t i = 0; i < nodes.size() && elements > 0; ++i) {
    const double fair = static_cast<double>(nodes[i].size()) / buckets;
    const double share = sum_of(nodes[i]) / elements;
    if (share >= fair * (1 - least_shortfall)) continue;
    // Chernoff's bound on a binomial tail.
    const double divergence =
        (share > 0 ? share * std::log(share / fair) : 0) + (1 - share) * std::log((1 - share) / (1 - fair));
    if (std::exp(-trials * divergence) < (share > 0 ? chance_otherwise : chance_if_empty)) found.push_back(i);
  }
  return found;
}

io::Task<std::vector<std::string>> lost_parts(Engine& engine, const Collection& type, parts::Seen seen) {
  const parts::Layout& layout = seen->descriptor->layout;
  const std::uint32_t count = std::min(bucket_count(*seen), most_buckets_read);
  std::vector<cluster::Command> commands;
  commands.reserve(count);
  for (std::uint32_t bucket = 0; bucket < count; ++bucket)
    commands.emplace_back(layout.slot(bucket), type.length, layout.name(bucket));
  std::vector<resp::Value> replies = co_await cluster::try_all(engine.sender(), std::move(commands));
  for (std::uint32_t bucket = 0; bucket < count; ++bucket) {
    resp::Value& reply = replies[bucket];
    if (reply.is_wrong_type()) {
      std::vector<std::string> words{std::string{type.length}, ""};
      reply = co_await cluster::try_call(engine.sender(), past_lock(layout, bucket, std::move(words)));
    }
    if (reply.is_error() && !reply.is_wrong_type()) co_await io::fail(reply.text);
  }

  const cluster::Topology& map = engine.sender().topology();
  std::vector<Lengths> lengths(map.primaries().size());
  std::vector<std::vector<std::uint32_t>> buckets(lengths.size());
  std::vector<std::string> lost;
  for (std::uint32_t bucket = 0; bucket < count; ++bucket) {
    const auto node = map.owner(layout.slot(bucket));
    if (replies[bucket].is_error()) {
      lost.push_back(layout.name(bucket));
    } else if (node) {
      lengths[*node].push_back(replies[bucket].integer);
      buckets[*node].push_back(bucket);
    }
  }
  for (const std::size_t node : short_nodes(lengths)) {
    // That node cannot have gone back without the descriptor, and a client's SCAN empties the first bucket
    // first.
    if (node == map.owner(layout.start)) continue;
    for (const std::uint32_t bucket : buckets[node]) lost.push_back(layout.name(bucket));
  }
  co_return lost;
}

}  // namespace keyfan::bucketed
