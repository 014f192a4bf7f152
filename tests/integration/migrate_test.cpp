#include <catch2/catch.hpp>
#include <csignal>
#include <thread>

#include "parts/lifecycle.hpp"
#include "parts/record_keeper.hpp"
#include "support/driver.hpp"
#include "support/keyfan.hpp"
#include "support/paths.hpp"
#include "support/stored_parts.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;
using Names = std::vector<std::string>;

const std::string carts = "{name: carts, match: 'cart:*', strategy: bucketed_hash, split_at: 3, buckets: 4}";
const std::string attrs = "{name: attrs, match: 'user.*-*', strategy: grouped_strings}";
const std::string users = "{name: users, match: 'user.*', strategy: packed_strings, expected_keys: 9}";
const std::string filters =
    "{name: seen, match: 'seen:*', strategy: sharded_bloom, shards: 2, part_size: 4KiB}";
/// With a rule left, the fences are left to the proxies, and a run does not wait for them.
const std::string banners = "{name: banners, match: 'banner:*', strategy: replicated, copies: 2}";

struct Lab {
  explicit Lab(const std::string& rules) : proxy(cluster, "rules: [" + rules + "]") {}

  Names arguments(const std::string& rules, Names flags) {
    const std::string yaml = "cluster: {seeds: " + cluster.seeds() + "}\nrules: [" + rules + "]";
    flags.insert(flags.begin(), {"migrate", "--config", files.write(std::to_string(++runs) + ".yaml", yaml)});
    return flags;
  }
  Process start(const std::string& rules, const Names& flags = {}) {
    Names words = arguments(rules, flags);
    words.insert(words.begin(), keyfan_binary());
    return Process(words);
  }
  /// Gives what it printed. A counter is written through the proxy meanwhile, and must miss nothing.
  std::string migrate(const std::string& rules, const Names& flags = {}, int expected = 0) {
    Process run = start(rules, flags);
    const auto has_ended = [&] {
      if (counts) REQUIRE(client("HINCRBY", "cart:1", "count", 1) == ++count);
      return run.status().has_value();
    };
    while (!has_ended()) std::this_thread::sleep_for(10ms);
    const std::string printed = run.out() + run.err();
    INFO(printed);
    REQUIRE(run.wait() == expected);
    return printed;
  }
  void fill(const std::string& key) { cluster.direct("HSET", key, "a", 1, "b", 2, "c", 3, "d", 4); }
  std::string record() { return cluster.direct("GET", parts::record_key).text; }
  void wait_for_record(const std::string& text) {
    wait_until("the record has " + text, [&] { return record().find(text) != std::string::npos; });
  }

  Cluster cluster;
  Keyfan proxy;
  Client client = proxy.client();
  TempDir files;
  int runs = 0;
  bool counts = false;
  std::int64_t count = 0;
};

TEST_CASE("migrate: data goes in, changes shape and comes out, and nothing of keyfan's is left") {
  Lab lab("");
  lab.fill("cart:1");
  lab.cluster.direct("EXPIREAT", "cart:1", 4102444800);
  lab.cluster.direct("SET", "user.1", "packed");
  lab.cluster.direct("SET", "user.ann-id", "grouped");
  lab.cluster.direct("SET", "banner:1", "copied");
  const std::string others = attrs + ", " + users + ", " + banners;

  const Names before = lab.cluster.keys();
  CHECK_THAT(lab.migrate(carts + ", " + others, {"--dry-run"}),
             Contains("1 key to split") && Contains("1 key to pack") && Contains("1 key to group") &&
                 Contains("extra memory"));
  CHECK(lab.cluster.keys() == before);

  lab.counts = true;
  CHECK_THAT(lab.migrate(carts + ", " + others),
             Contains("1 split") && Contains("1 packed") && Contains("1 grouped"));
  CHECK(lab.client("GET", "banner:1") == "copied");
  CHECK_THAT(lab.migrate("{name: carts, match: 'cart:*', strategy: bucketed_hash, buckets: 2}"),
             Contains("1 reshaped") && Contains("\"users\" is recorded"));
  CHECK(stored_parts(lab.cluster, "hash").size() == 2);

  const std::string record = lab.record();
  CHECK_THAT(lab.migrate("", {"--prune", "--dry-run"}), Contains("in all: 3 keys"));
  CHECK(lab.record() == record);
  CHECK_THAT(lab.migrate("", {"--prune", "--drop-hashes"}), Contains("\"carts\": 1 made plain"));
  CHECK(lab.cluster.direct("HGET", "cart:1", "count") == std::to_string(lab.count));
  CHECK(lab.cluster.direct("EXPIRETIME", "cart:1") == 4102444800);
  CHECK(lab.cluster.direct("GET", "user.1") == "packed");
  CHECK(lab.cluster.direct("GET", "user.ann-id") == "grouped");
  CHECK(lab.cluster.keys("[^k]*") == before);
  CHECK(lab.cluster.keys("keyfan:[0-9i]*").empty());
}

TEST_CASE("migrate: only the keys that leave a rule move out, and a later run overrules a frozen one") {
  Lab lab(carts);
  lab.fill("cart:1");
  lab.fill("cart:2");
  lab.migrate(carts);
  lab.counts = true;

  Process frozen = lab.start("", {"--prune"});
  lab.wait_for_record("state=draining");
  frozen.freeze();
  const std::string first = "{name: first, match: 'cart:2', strategy: replicated}";
  CHECK_THAT(lab.migrate(first + ", " + carts), Contains("\"carts\": 1 made plain, 1 split"));
  const std::string record = lab.record();
  frozen.thaw();
  CHECK(frozen.wait() == 1);
  CHECK_THAT(frozen.err(), Contains("has taken over"));
  CHECK(lab.record() == record);
  CHECK(lab.cluster.direct("TYPE", "cart:1") == "stream");
  CHECK(lab.cluster.direct("HLEN", "cart:2") == 4);

  INFO("a proxy that was paused before the change cannot split the key that has left");
  Driver drive(lab.cluster);
  parts::Recalls recalls;
  parts::Store store(drive, recalls, 1);
  CHECK_FALSE(drive.attempt(parts::adopt(store, drive(store.look("cart:2")), 1)));
  CHECK(lab.cluster.direct("TYPE", "cart:2") == "hash");
}

TEST_CASE("migrate: Bloom filters are kept unless it is told to drop them") {
  Lab lab(filters + ", " + banners);
  REQUIRE(lab.client("BF.ADD", "seen:1", "x") == 1);
  const std::string observing = "{name: seen, match: 'seen:*', strategy: sharded_bloom, observe: true}, ";
  CHECK_THAT(lab.migrate(observing + banners, {"--prune", "--drop-filters"}), Contains("is left"));
  CHECK_THAT(lab.migrate(banners, {"--prune"}), Contains("\"seen\" is kept") && Contains("no plain form"));
  CHECK_THAT(lab.migrate("{name: thief, match: 'seen:1', strategy: bucketed_set}, " + filters, {}, 1),
             Contains("\"seen:1\"") && Contains("--drop-filters"));
  CHECK(lab.client("BF.EXISTS", "seen:1", "x") == 1);
  CHECK_THAT(lab.migrate(banners, {"--prune", "--drop-filters"}), Contains("1 dropped"));
  CHECK(lab.cluster.keys("seen:*").empty());
}

TEST_CASE("migrate: a kept hash does not bring an old value back with its rule") {
  Lab lab(attrs + ", " + banners);
  REQUIRE(lab.client("SET", "user.ann-id", "old") == "OK");
  CHECK_THAT(lab.migrate(banners, {"--prune"}), Contains("--drop-hashes"));
  CHECK(lab.cluster.direct("HGET", "user.ann", "id") == "old");
  REQUIRE(lab.client("SET", "user.ann-id", "new") == "OK");
  CHECK_THAT(lab.migrate(attrs, {}, 1), Contains("would replace \"user.ann-id\""));
  lab.migrate(attrs, {"--drop-hashes"});
  CHECK(lab.client("GET", "user.ann-id") == "new");
  CHECK(lab.cluster.direct("HGET", "user.ann", "id") == "new");
}

TEST_CASE("migrate: an interrupt or a full cluster stops it, and two runs at once finish the job") {
  constexpr int keys = 30;
  Lab lab(carts);
  for (int i = 0; i < keys; ++i) lab.fill("cart:" + std::to_string(i));

  Process slow = lab.start(carts, {"--rate", "1"});
  wait_until("a key is split", [&] { return !stored_parts(lab.cluster, "hash").empty(); });
  slow.signal(SIGINT);
  CHECK(slow.wait() == 130);
  CHECK_THAT(slow.out(), Contains(" split") && Contains("stopped"));

  lab.cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  CHECK_THAT(lab.migrate(carts, {}, 1), Contains("no memory left"));
  lab.cluster.on_primaries("CONFIG", "SET", "maxmemory", 0);

  Process other = lab.start(carts);
  CHECK_THAT(lab.migrate(carts), Contains("30 split, 0 left plain"));
  CHECK(other.wait() == 0);
  for (int i = 0; i < keys; ++i) REQUIRE(lab.client("HLEN", "cart:" + std::to_string(i)) == 4);
}

}  // namespace
}  // namespace keyfan::test
