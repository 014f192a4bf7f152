#include <catch2/catch.hpp>
#include <csignal>

#include "integration/migrate_lab.hpp"
#include "parts/index.hpp"
#include "parts/lifecycle.hpp"
#include "parts/segments.hpp"
#include "support/collections.hpp"
#include "support/driver.hpp"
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

struct Lab : MigrateLab {
  using MigrateLab::MigrateLab;

  void fill(const std::string& key) { cluster.direct("HSET", key, "a", 1, "b", 2, "c", 3, "d", 4); }
  /// From now on a counter is written through the proxy during each run, and must miss nothing.
  void keep_counting() {
    traffic = [this] { REQUIRE(client("HINCRBY", "cart:1", "count", 1) == ++count); };
  }

  std::int64_t count = 0;
};

TEST_CASE("migrate: a dry run changes nothing, and rules that the file lacks are left") {
  Lab lab("");
  lab.fill("cart:1");
  lab.cluster.direct("SET", "user.1", "packed");
  lab.cluster.direct("SET", "user.ann-id", "grouped");
  const std::string rules = carts + ", " + attrs + ", " + users;

  const Names before = lab.cluster.keys();
  CHECK_THAT(lab.migrate(rules, {"--dry-run"}), Contains("1 key to split") && Contains("1 key to pack") &&
                                                    Contains("1 key to group") && Contains("extra memory"));
  CHECK(lab.cluster.keys() == before);

  lab.migrate(rules);
  CHECK_THAT(lab.migrate("{name: carts, match: 'cart:*', strategy: bucketed_hash, buckets: 2}"),
             Contains("1 reshaped") && Contains("\"users\" is recorded"));
  CHECK(stored_parts(lab.cluster, "hash").size() == 2);

  const std::string record = lab.record();
  CHECK_THAT(lab.migrate("", {"--prune", "--dry-run"}), Contains("in all: 3 keys"));
  CHECK(lab.record() == record);
}

TEST_CASE("migrate: only the keys that leave a rule move out, and a later run overrules a frozen one") {
  Lab lab(carts);
  lab.fill("cart:1");
  lab.fill("cart:2");
  lab.migrate(carts);
  lab.keep_counting();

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

  INFO("nor does it turn into another key under a new separator");
  const std::string colons = "{name: attrs, match: 'user.*', strategy: grouped_strings, separator: ':'}";
  CHECK_THAT(lab.migrate(colons, {"--drop-hashes"}, 1),
             Contains("\"user.ann:id\"") && Contains("a run of its own"));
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

TEST_CASE("migrate: a big key moves at the rate, and an interrupt undoes its move") {
  const std::string wide =
      "{name: carts, match: 'cart:*', strategy: bucketed_hash, split_at: 3, buckets: 256}";
  Lab lab(wide);
  lab.cluster.owner("cart:1").must(collection_types()[0].adding("cart:1", 0, 2000));
  lab.migrate(wide);
  const parts::Layout before = lab.descriptor("cart:1").value().layout;

  Process slow = lab.start(carts, {"--rate", "40"});
  wait_until("the key moves", [&] { return lab.is_moving("cart:1"); });
  slow.signal(SIGINT);
  CHECK_THAT(lab.finish(slow, 130), Contains("stopped"));
  CHECK_FALSE(lab.is_moving("cart:1"));
  CHECK(lab.descriptor("cart:1").value().layout.id == before.id);

  const std::string printed = lab.migrate(carts, {"--rate", "250"});
  const std::string took = "into 4 buckets in ";
  REQUIRE_THAT(printed, Contains(took));
  CHECK(std::stoi(printed.substr(printed.find(took) + took.size())) >= 1000);  // A batch for each old bucket.
  CHECK(lab.client("HLEN", "cart:1") == 2000);
}

TEST_CASE("migrate: all of a long list is spread") {
  const std::string feeds = "{name: feeds, match: 'feed:*', strategy: segmented_list, segment: 1}";
  Lab lab(feeds);
  lab.proxy.stop();
  // More segments than a judge cuts in one turn.
  lab.cluster.owner("feed:1").must(collection_types()[3].adding("feed:1", 0, 5200));
  lab.migrate(feeds);
  const parts::Layout layout = lab.descriptor("feed:1").value().layout;
  CHECK(lab.cluster.direct("LLEN", layout.name(parts::segments::head)).integer() <= 2);
}

TEST_CASE("migrate: rules keep their numbers through a flush") {
  Lab lab(carts + ", " + banners);
  lab.proxy.stop();  // It would put the record back itself.
  Process run = lab.start(banners, {"--prune"});
  lab.wait_for_record("state=draining");
  lab.cluster.on_primaries("FLUSHALL");
  lab.finish(run);
  CHECK_THAT(lab.record(),
             Contains("number=2 name=banners state=active") && Contains("name=carts state=removed"));
}

TEST_CASE("migrate: a grouped key stays deleted if only its field was") {
  Lab lab(attrs + ", " + banners);
  Process run = lab.start(banners, {"--prune"});
  lab.wait_for_record("state=draining");
  run.freeze();
  wait_until("the proxy keeps a mirror", [&] {
    REQUIRE(lab.client("SET", "user.ann-id", 1) == "OK");
    return lab.cluster.direct("EXISTS", "user.ann-id") == 1;
  });
  // As a proxy does that still takes the rule for active.
  REQUIRE(lab.cluster.direct("HDEL", "user.ann", "id") == 1);
  run.thaw();
  lab.finish(run);
  CHECK(lab.cluster.keys("user.*").empty());
}

TEST_CASE("migrate: it waits for a paused proxy's split, also of a key that another has split") {
  Lab lab(carts + ", " + banners);
  lab.fill("cart:1");
  lab.migrate(carts + ", " + banners);
  Driver drive(lab.cluster);
  parts::Recalls recalls;
  parts::Store store(drive, recalls, 1);
  parts::Layout draft = store.new_layout("cart:1", parts::Kind::hash, 1);
  draft.parts = parts::PartSet::first(1);
  drive(parts::index::enter(drive, draft, "cart:1", drive(store.look("cart:1"))->now + 1h));

  Process run = lab.start(banners, {"--prune"});
  Lab::wait_for_output(run, "waiting for splits that began earlier");
  CHECK(lab.descriptor("cart:1"));
  drive(parts::index::mark_fenced(drive, draft, "cart:1"));
  lab.finish(run);
  CHECK(lab.cluster.direct("HLEN", "cart:1") == 4);
}

}  // namespace
}  // namespace keyfan::test
