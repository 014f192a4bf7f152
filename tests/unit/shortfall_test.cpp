#include "forms/bucketed/shortfall.hpp"

#include <catch2/catch.hpp>
#include <random>

namespace keyfan::bucketed {
namespace {

using Places = std::vector<std::size_t>;

/// Bucket `i` lies on node `i % nodes.size()`.
void scatter(std::vector<Lengths>& nodes, std::size_t buckets, int elements, std::mt19937& random) {
  for (std::size_t node = 0; node < nodes.size(); ++node)
    nodes[node].resize((buckets + nodes.size() - 1 - node) / nodes.size());
  for (int element = 0; element < elements; ++element) {
    const std::size_t bucket = random() % buckets;
    ++nodes[bucket % nodes.size()][bucket / nodes.size()];
  }
}

TEST_CASE("shortfall: a node that lost its buckets stands out, also after more writes") {
  const std::size_t count = GENERATE(2, 3, 10, 30);
  const std::size_t buckets = GENERATE(16, 256);
  std::mt19937 random{GENERATE(1U, 2U, 3U)};
  CAPTURE(count, buckets);
  std::vector<Lengths> nodes(count);
  scatter(nodes, buckets, 5000, random);
  CHECK(short_nodes(nodes).empty());
  std::ranges::fill(nodes[1], 0);
  CHECK(short_nodes(nodes) == Places{1});
  scatter(nodes, buckets, 5000, random);
  CHECK(short_nodes(nodes) == Places{1});
}

TEST_CASE("shortfall: sound collections of any size raise next to no alarm") {
  std::mt19937 random{GENERATE(1U)};
  int alarms = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<Lengths> nodes(3);
    scatter(nodes, 16, round % 300, random);
    alarms += short_nodes(nodes).empty() ? 0 : 1;
  }
  CHECK(alarms <= 1);
}

TEST_CASE("shortfall: buckets that a client has emptied in order are no loss") {
  std::mt19937 random{GENERATE(1U)};
  std::vector<Lengths> nodes(3);
  scatter(nodes, 16, 100'000, random);
  for (std::size_t bucket = 0; bucket < 16; ++bucket) {
    nodes[bucket % 3][bucket / 3] = 0;
    CAPTURE(bucket);
    CHECK(short_nodes(nodes).empty());
  }
}

}  // namespace
}  // namespace keyfan::bucketed
