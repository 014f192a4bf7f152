// `keyfan migrate` on a key of every strategy at once, under writes through two proxies, and through faults.

#include "integration/migrate_lab.hpp"
#include "support/collections.hpp"
#include "support/stored_parts.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;
using Names = std::vector<std::string>;

constexpr int first_size = 300;
constexpr std::int64_t in_2100 = 4'102'444'800'123;

std::string rule(const std::string& name, const std::string& settings) {
  return "{name: " + name + ", match: '" + name + (name == "attr" ? ":*-*" : ":*") +
         "', strategy: " + settings + "}, ";
}

const std::string first_rules =
    rule("hash", "bucketed_hash, split_at: 50, buckets: 64") +
    rule("set", "bucketed_set, split_at: 50, buckets: 4") +
    rule("zset", "bucketed_zset, split_at: 50, buckets: 4") +
    rule("list", "segmented_list, split_at: 50, segment: 50") +
    rule("text", "chunked_string, part_size: 4KiB") + rule("bits", "sharded_bitmap, part_size: 4KiB") +
    rule("small", "packed_strings, expected_keys: 9") + rule("attr", "grouped_strings") + banners;
const std::string new_shapes =
    rule("hash", "bucketed_hash, split_at: 50, buckets: 3") + rule("set", "bucketed_set, split_at: 50") +
    rule("zset", "bucketed_zset, split_at: 50, buckets: 7") +
    rule("list", "segmented_list, split_at: 50, segment: 200") +
    rule("text", "chunked_string, part_size: 8KiB") + rule("bits", "sharded_bitmap, part_size: 16KiB") +
    rule("small", "packed_strings, expected_keys: 900") + rule("attr", "grouped_strings, separator: '.'") +
    "{name: banners, match: 'banner:*', strategy: replicated, copies: 3}";
const std::string new_strategies =
    rule("hash", "replicated") + rule("set", "bucketed_hash") + rule("zset", "segmented_list") +
    rule("list", "replicated") + rule("text", "sharded_bitmap, part_size: 4KiB") +
    rule("bits", "packed_strings, expected_keys: 9") + rule("small", "chunked_string") +
    rule("attr", "packed_strings, expected_keys: 9") +
    "{name: banners, match: 'banner:*', strategy: chunked_string, part_size: 4KiB}";

struct Subject {
  std::string key;
  Command fill;
  std::function<Command(int)> write;
  Command read;
  bool expires = true;
};

std::vector<Subject> every_subject() {
  std::vector<Subject> subjects;
  for (const CollectionType& type : collection_types()) {
    const std::string key = type.name + ":1";
    const auto add = [&type, key](int n) { return type.adding(key, first_size + n, first_size + n + 1); };
    subjects.push_back({key, type.adding(key, 0, first_size), add, type.reading(key)});
  }
  const auto add_string = [&](const std::string& key, const std::string& value,
                              std::function<Command(int)> write) {
    // A key with a TTL is neither packed nor grouped.
    subjects.push_back({key, {"SET", key, value}, std::move(write), {"GET", key}, value.size() > 1});
  };
  const std::string text(20'000, 'x');
  add_string("text:1", text, [](int n) { return command("APPEND", "text:1", n); });
  add_string("bits:1", text, [](int n) { return command("SETBIT", "bits:1", n * 7919 % 300'000, n % 2); });
  add_string("banner:1", text, [](int n) { return command("SETRANGE", "banner:1", n, n); });
  add_string("small:1", "0", [](int) { return command("INCR", "small:1"); });
  add_string("attr:a.b-c", "0", [](int) { return command("INCR", "attr:a.b-c"); });
  // Proxies move the keys that they write, and so leave only these to migrate.
  for (const std::string key : {"small:2", "attr:a.b-d"})
    add_string(key, "0", [key](int) { return command("STRLEN", key); });
  return subjects;
}

/// Every reply is compared with that of a standalone Redis.
struct Site : MigrateLab {
  explicit Site(const std::string& rules, const ClusterOptions& options = {}) : MigrateLab(rules, options) {
    for (const Subject& subject : subjects) {
      reference.must(subject.fill);
      cluster.owner(subject.key).must(subject.fill);
      if (!subject.expires) continue;
      reference.must("PEXPIREAT", subject.key, in_2100);
      cluster.direct("PEXPIREAT", subject.key, in_2100);
    }
    traffic = [this] { write_one(); };
  }

  Reply through_proxy(const Command& words) {
    Client& own = ++sent % 3 == 0 ? client : other_client;
    Reply reply;
    wait_until(words[0] + " runs", [&] { return !(reply = own(words)).is_error("TRYAGAIN"); });
    return reply;
  }
  void write_one() {
    const Subject& subject = subjects[written % subjects.size()];
    const Command words = subject.write(written++);
    CAPTURE(words);
    REQUIRE(through_proxy(words) == reference(words));
    if (subject.read[0] == "GET") REQUIRE(through_proxy(subject.read) == reference(subject.read));
  }

  void check(const std::function<Reply(const Command&)>& ask) {
    for (const Subject& subject : subjects) {
      CAPTURE(subject.key);
      if (subject.read[0] == "HVALS" || subject.read[0] == "SMEMBERS") {
        CHECK(ask(subject.read).sorted_strings() == reference(subject.read).sorted_strings());
      } else {
        CHECK(ask(subject.read) == reference(subject.read));
      }
      const std::int64_t expiry = ask({"PEXPIRETIME", subject.key}).integer();
      CHECK(std::abs(expiry - reference("PEXPIRETIME", subject.key).integer()) <= expiry_drift / 1ms);
    }
  }
  /// `split` are the keys that must hold descriptors.
  void check_through_proxies(const Names& split) {
    check([this](const Command& words) { return through_proxy(words); });
    Names found;
    for (const Subject& subject : subjects) {
      if (descriptor(subject.key)) found.push_back(subject.key);
    }
    CHECK(found == split);
  }
  void check_plain() {
    check([this](const Command& words) { return cluster.owner(words[1])(words); });
  }

  /// Freezes the run while it moves the hash, whose buckets take it a while at `paced`.
  void freeze_in_move(Process& run) {
    const auto id = [this] { return descriptor("hash:1").value_or(parts::Descriptor{}).layout.id; };
    wait_until("the hash moves", [&, before = id()] { return is_moving("hash:1") || id() != before; });
    run.freeze();
  }
  /// What clients have written reaches the replica first, as Redis itself would lose it otherwise.
  void fail_over(Redis& primary) {
    Redis& replica = cluster.replica_of(primary);
    const std::string marker = cluster.key_on(primary, "marker:");
    primary.must("SET", marker, "here");
    REQUIRE(primary("WAIT", 1, 30'000) == 1);
    primary.kill();
    replica.must("CLUSTER", "FAILOVER", "TAKEOVER");
    for (Client* each : {&client, &other_client})
      wait_until("the proxy has found the new primary", [&] { return (*each)("GET", marker) == "here"; });
  }

  const std::vector<Subject> subjects = every_subject();
  Keyfan other_proxy{cluster, "threads: 1"};
  Client other_client = other_proxy.client(2);
  Redis reference;
  int written = 0;
  int sent = 0;
  Duration expiry_drift{};
};

const Names split_at_first{"hash:1", "set:1", "zset:1", "list:1", "text:1", "bits:1"};
const Command paced{"--rate", "150"};

TEST_CASE("migrate: every strategy goes in, changes and comes out, and nothing of keyfan's is left") {
  Site site("");
  const Names before = site.cluster.keys();
  CHECK_THAT(site.migrate(first_rules), Contains("\"hash\": 1 split, 0 left plain"));
  site.check_through_proxies(split_at_first);
  CHECK(stored_parts(site.cluster, "hash").size() >= 60);
  CHECK(site.cluster.keys("small:*").empty());
  CHECK(site.cluster.keys("attr:*") == Names{"attr:a.b"});

  const std::string printed = site.migrate(new_shapes, {"--drop-hashes"});
  for (const std::string name : {"hash", "set", "zset", "list", "text", "bits"})
    CHECK_THAT(printed, Contains('"' + name + "\": 1 reshaped"));
  site.check_through_proxies(split_at_first);
  CHECK(site.descriptor("zset:1").value().layout.parts.size() == 7);
  CHECK(site.cluster.keys("attr:*") == Names{"attr:a"});

  site.migrate(new_strategies, {"--drop-hashes"});
  site.check_through_proxies({"text:1", "banner:1"});
  CHECK(site.cluster.keys("attr:*").empty());

  Process leaving = site.start("", {"--prune"});
  site.traffic = [&] {
    if (leaving.out().find("every key is plain") == std::string::npos) site.write_one();
  };
  site.finish(leaving);
  site.check_plain();
  CHECK(site.cluster.keys("[^k]*") == before);
  // The janitors' turns expire by themselves.
  CHECK(site.cluster.keys("keyfan:[^j]*") == Names{std::string{rules::record_key}});
}

TEST_CASE("migrate: it goes on through a failover, on the way in and on the way out") {
  Site site(first_rules, {.replicas_each = 1});
  Process entering = site.start(first_rules, paced);
  site.freeze_in_move(entering);
  site.fail_over(site.cluster.owner("hash:1"));
  entering.thaw();
  site.finish(entering);
  site.check_through_proxies(split_at_first);

  REQUIRE(&site.cluster.owner(rules::record_key) != &site.cluster.owner("hash:1"));
  Process leaving = site.start(banners, command("--prune", paced));
  site.freeze_in_move(leaving);
  site.fail_over(site.cluster.owner(rules::record_key));
  leaving.thaw();
  site.finish(leaving);
  site.check_plain();
}

TEST_CASE("migrate: no key stays behind when slots migrate on the way out") {
  Site site(first_rules);
  site.expiry_drift = 10s;  // Redis hands over what is left of a TTL, not its end.
  Cluster& cluster = site.cluster;
  site.migrate(first_rules);
  SlotMove open = cluster.begin_move(cluster.slot_of("idle"), cluster.other_than(cluster.owner("idle")));
  Process run = site.start(banners, command("--prune", paced));
  Site::wait_for_output(run, "waiting until no slot is migrating");
  open.finish();

  // To the node that is scanned first, so that the keys get behind the scan.
  site.freeze_in_move(run);
  for (const Subject& subject : site.subjects) {
    if (&cluster.owner(subject.key) != &cluster.node(0))
      cluster.move_slot(cluster.slot_of(subject.key), cluster.node(0));
  }
  run.thaw();
  site.finish(run);
  site.check_plain();
}

TEST_CASE("migrate: after a full cluster and kill -9 on the way out, two runs at once finish the job") {
  Site site(first_rules);
  site.migrate(first_rules);
  const auto writes = std::exchange(site.traffic, nullptr);
  Process starved = site.start(banners, command("--prune", paced));
  site.freeze_in_move(starved);
  site.cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  starved.thaw();
  CHECK_THAT(site.finish(starved, 1), Contains("no memory left"));
  site.cluster.on_primaries("CONFIG", "SET", "maxmemory", 0);
  site.check([&](const Command& words) { return site.through_proxy(words); });

  Process killed = site.start(banners, command("--prune", paced));
  if (site.descriptor("hash:1")) site.freeze_in_move(killed);
  killed.kill();

  site.traffic = writes;
  Process other = site.start(banners, {"--prune"});
  site.migrate(banners, {"--prune"});
  site.finish(other);
  site.check_plain();
}

}  // namespace
}  // namespace keyfan::test
