#include "app/cli/gentle_scan.hpp"

#include <algorithm>

#include "io/rate_limit.hpp"
#include "parts/layout.hpp"

namespace keyfan::cli {
namespace {

/// Few enough that a node answers the commands for one page in well under a millisecond.
constexpr std::size_t largest_page = 100;

struct Scan {
  io::Task<> of_node(config::Address node, bool is_replica) {
    const advice::Probe probe{sender, node, is_replica};
    const ShardVisit visit = begin();
    const std::size_t count = rate == 0 ? largest_page : std::min(rate, largest_page);
    io::RateLimit limit{sender.clock(), rate};
    std::string cursor = "0";
    do {
      resp::Value page =
          co_await cluster::call(sender, cluster::Command::on_node(node, "SCAN", cursor, "COUNT", count));
      cursor = page[0].text;
      std::vector<std::string> names;
      for (const resp::Value& name : page[1].items) {
        if (!name.text.starts_with(parts::reserved_prefix)) names.push_back(name.text);
      }
      co_await limit.take(std::max<std::size_t>(page[1].items.size(), 1));
      co_await visit.page(probe, std::move(names));
      progress.advance(page[1].items.size());
    } while (cursor != "0" && !has_failed);
    visit.end();
    co_return {};
  }

  io::Task<> of_shard(cluster::Primary primary) {
    const std::string name = primary.address.text();
    if (const auto replica = co_await advice::readable_replica(sender, primary)) {
      const auto outcome = co_await io::attempt(of_node(*replica, true));
      if (outcome) co_return {};
      progress.say("replica " + replica->text() + " failed (" + outcome.failure.message + "); reading " +
                   name);
    } else if (!primary.replicas.empty()) {
      progress.say("no replica of " + name + " is in sync and readable; reading the primary");
    }
    const auto outcome = co_await io::attempt(of_node(primary.address, false));
    has_failed |= !outcome;
    if (!outcome) co_await io::fail("cannot scan " + name + ": " + outcome.failure.message);
    co_return {};
  }

  cluster::Sender& sender;
  std::size_t rate;
  io::Progress& progress;
  std::function<ShardVisit()> begin;
  bool has_failed = false;
};

}  // namespace

io::Task<> scan_gently(cluster::Sender& sender, std::vector<cluster::Primary> shards, std::size_t rate,
                       io::Progress& progress, std::function<ShardVisit()> begin) {
  Scan scan{sender, rate, progress, std::move(begin)};
  std::vector<io::Task<>> scans;
  scans.reserve(shards.size());
  for (const cluster::Primary& shard : shards) scans.push_back(scan.of_shard(shard));
  co_await io::all(std::move(scans), shards.size());
  progress.finish();
  co_return {};
}

}  // namespace keyfan::cli
