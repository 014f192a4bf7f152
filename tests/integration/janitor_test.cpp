#include "parts/janitor.hpp"

#include <catch2/catch.hpp>

#include "parts/activity.hpp"
#include "parts/fences.hpp"
#include "support/driver.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using namespace parts;
using Names = std::vector<std::string>;

constexpr NodeTime long_ago = node_time(1);
/// A pass this early finds every entry due.
constexpr Millis all_due = 24h;

struct Yard {
  explicit Yard(const ClusterOptions& options = {}) : nodes(options) { drive(store.look("topology")); }

  /// Four parts with data, in no index and named by no key.
  Layout parts_for(const std::string& key) {
    Layout layout = store.new_layout(key, Kind::hash, 1);
    layout.parts = PartSet::first(4);
    for (const auto part : layout.parts.list()) nodes.direct("HSET", layout.name(part), "f", part);
    return layout;
  }
  Layout indexed(const std::string& key, NodeTime deadline = long_ago) {
    Layout layout = parts_for(key);
    drive(index::enter(drive, layout, key, deadline));
    return layout;
  }
  void describe(const std::string& key, const std::string& text) {
    nodes.direct("XADD", key, "MAXLEN", 1, "*", descriptor_field, text);
  }
  Layout split(const std::string& key, State state = State::stable) {
    Layout layout = indexed(key);
    describe(key, Descriptor{.state = state, .layout = layout}.text());
    return layout;
  }

  int count(const Layout& layout, const std::string& type) {
    int found = 0;
    for (const auto part : layout.parts.list())
      found += nodes.direct("TYPE", layout.name(part)) == type ? 1 : 0;
    return found;
  }
  bool has_data(const Layout& layout) { return count(layout, "hash") == 4; }
  bool is_fenced(const Layout& layout) { return count(layout, "hash") + count(layout, "none") == 0; }
  bool is_gone(const Layout& layout) { return count(layout, "none") == 4; }

  static std::string shard_of(const Layout& layout) {
    const auto number = static_cast<std::uint64_t>(layout.id) % 32;
    return "keyfan:index:{" + std::string{cluster::tag_for(cluster::slot_numbered(number * 512))} +
           "}:" + std::to_string(number);
  }
  std::string entry(const Layout& layout) {
    return nodes.direct("HGET", shard_of(layout), text_of(layout.id)).text;
  }
  void set_entry(const Layout& layout, const std::string& text) {
    nodes.direct("HSET", shard_of(layout), text_of(layout.id), text);
  }
  /// As if the fences had stood for their time.
  void age_fences(const Layout& layout) {
    const std::string text = entry(layout);
    REQUIRE(text.starts_with("1 fenced "));
    set_entry(layout, "1 fenced 1" + text.substr(text.find(" hash ")));
  }
  NodeTime in_an_hour() { return drive(store.look("k"))->now + 1h; }

  static io::Task<> nothing() { co_return {}; }

  Cluster nodes;
  Driver drive{nodes};
  Recalls recalls;
  Store store{drive, recalls, 1};
  Names tidied;
  Janitor janitor{store, [this](const Seen& seen) {
                    tidied.push_back(seen->key);
                    return nothing();
                  }};
};

TEST_CASE_METHOD(Yard, "index: entries keep their format, only move forward and leave nothing behind") {
  const std::string key("a b\n\0%", 6);
  Layout layout{Kind::string, 7, Id{0x21}, cluster::Slot{9}, PartSet::first(2), "shape"};
  const auto parts_of = [](const char* text) { return *PartSet::parse(text); };
  CHECK_FALSE(drive(index::renew(drive, layout.id, node_time(5))));
  CHECK(nodes.keys().empty());

  drive(index::enter(drive, layout, key, node_time(1700000000123)));
  drive(index::enter(drive, layout, "other", node_time(5)));
  CHECK(nodes.keys() == Names{shard_of(layout), shard_of(layout) + ":due"});
  CHECK(entry(layout) == "1 live 1700000000123 string 7 9 0-1 " + key);
  CHECK(drive(index::cover(drive, layout.id, parts_of("2,9,4000000000"))));
  CHECK(drive(index::cover(drive, layout.id, parts_of("1,8-9"))));
  CHECK(drive(index::renew(drive, layout.id, node_time(1700000000999))));
  CHECK(entry(layout) == "1 live 1700000000999 string 7 9 0-2,8-9,4000000000 " + key);

  CHECK(drive(index::take_due(drive, 1, 10)).taken == 0);
  drive(index::schedule(drive, std::vector{layout.id}, 0ms));
  const index::Due due = drive(index::take_due(drive, 1, 10));
  REQUIRE(due.entries.size() == 1);
  CHECK(due.entries[0].key == key);
  CHECK(due.entries[0].layout.name(8) == layout.name(8));
  CHECK(drive(index::take_due(drive, 1, 10)).taken == 0);

  CHECK_FALSE(drive(index::condemn(drive, layout.id, node_time(1700000000123))));
  CHECK(drive(index::condemn(drive, layout.id, node_time(1700000000999))));
  CHECK_FALSE(drive(index::renew(drive, layout.id, node_time(1800000000000))));
  CHECK_FALSE(drive(index::cover(drive, layout.id, parts_of("5"))));

  drive(index::mark_fenced(drive, layout, key));
  const index::Due fenced = drive(index::take_due(drive, 1, 10, all_due));
  CHECK(fenced.entries.at(0).layout.parts.text() == "0-2,8-9,4000000000");
  CHECK(fenced.entries.at(0).deadline >= due.now + fence_time);
  drive(index::drop(drive, layout.id, long_ago));
  CHECK(drive(index::contains(drive, layout.id)));
  drive(index::drop(drive, layout.id, fenced.entries.at(0).deadline));
  CHECK(nodes.keys().empty());

  const auto scripts = nodes.calls("evalsha") + nodes.calls("evalsha_ro");
  drive.sent = 0;
  drive(janitor.pass());
  CHECK(drive.sent == index::shard_count);
  CHECK(nodes.calls("evalsha") + nodes.calls("evalsha_ro") == scripts);
}

TEST_CASE_METHOD(Yard, "janitor: it retires an id that its key does not name, but only after the deadline") {
  const Layout named = split("named");
  const Layout draft = indexed("draft", in_an_hour());
  const Layout crashed = indexed("crashed");
  const Layout overwritten = split("overwritten");
  const Layout dying = split("dying", State::dying);
  nodes.direct("SET", "overwritten", "behind the proxy");
  nodes.direct("SET", crashed.name(0) + ":gate", "old");
  SECTION("with room") {}
  SECTION("on a full Redis") { nodes.on_primaries("CONFIG", "SET", "maxmemory", 1); }

  drive(janitor.pass(all_due));
  CHECK(has_data(named));
  CHECK(has_data(draft));
  CHECK(tidied == Names{"named"});
  CHECK(nodes.direct("GET", "overwritten") == "behind the proxy");
  CHECK(nodes.direct("EXISTS", "dying") == 0);
  CHECK(nodes.direct("EXISTS", crashed.name(0) + ":gate") == 0);

  drive(janitor.pass(10 * all_due));
  for (const Layout& layout : {crashed, overwritten, dying}) {
    CHECK(is_fenced(layout));
    CHECK(nodes.direct("TTL", layout.name(0)) == -1);
  }
}

TEST_CASE_METHOD(Yard, "janitor: fences go after their time, once the key has let go of the id") {
  const Layout old = indexed("old");
  const Layout named = split("named");
  drive(retire(store, old, "old", false));
  drive(retire(store, named, "named", false));
  nodes.direct("HSET", old.name(2) + ":aside", "left by", "an overwrite");
  age_fences(old);
  age_fences(named);
  drive(janitor.pass(all_due));
  CHECK(is_gone(old));
  // It is what a failover leaves of a key whose deletion it has dropped.
  CHECK(is_fenced(named));
  CHECK(nodes.direct("EXISTS", "named") == 0);

  age_fences(named);
  drive(janitor.pass(10 * all_due));
  CHECK(nodes.keys().empty());
}

TEST_CASE_METHOD(Yard, "janitor: it leaves keys and entries of a newer format alone") {
  const Layout newer_key = indexed("newer key");
  describe("newer key", "2 whatever comes next");
  const Layout newer_entry = indexed("newer entry");
  set_entry(newer_entry, "2 whatever comes next");
  const Layout garbage = indexed("garbage");
  const Layout stray = parts_for("stray");

  CHECK_THAT(drive.attempt(janitor.pass(all_due)).failure.message, Catch::Contains("newer key"));
  CHECK(is_fenced(garbage));
  drive(index::mark_fenced(drive, newer_entry, "newer entry"));
  CHECK(entry(newer_entry) == "2 whatever comes next");
  for (int look = 0; look < 3; ++look) {
    CHECK_FALSE(drive.attempt(janitor.scan()));
    drive.skip(1min);
  }
  for (const Layout& layout : {newer_key, newer_entry, stray}) CHECK(has_data(layout));
}

TEST_CASE_METHOD(Yard, "janitor: the scan removes parts in no index, and a lost entry costs no data") {
  const Layout lost = split("lost");
  nodes.direct("DEL", shard_of(lost), shard_of(lost) + ":due");
  const Layout unscheduled = indexed("unscheduled");
  nodes.direct("DEL", shard_of(unscheduled) + ":due");
  const Layout stray = parts_for("stray");
  const Layout missed = parts_for("missed");
  nodes.direct("XADD", "a stream", "*", "f", "v");
  nodes.direct("SET", "keyfan:1:{0}:copy:k", "no part");

  const std::uint64_t strays = activity.strays_removed;
  drive(janitor.scan());
  drive(janitor.scan());
  CHECK(has_data(stray));
  CHECK(entry(lost).ends_with(" 0-3 lost"));

  // As if it had been changing nodes during the first looks.
  describe("missed", Descriptor{.layout = missed}.text());
  const Layout late = parts_for("late");
  drive.skip(fence_time);
  drive(janitor.scan());
  CHECK(is_gone(stray));
  CHECK(has_data(late));

  drive.skip(fence_time);
  drive(janitor.scan());
  CHECK(activity.strays_removed - strays == stray.parts.size() + late.parts.size());
  const std::uint64_t retired = activity.layouts_retired;
  drive(janitor.pass(all_due));
  CHECK(activity.layouts_retired - retired == 1);
  CHECK(is_gone(late));
  CHECK(is_fenced(unscheduled));
  CHECK(has_data(lost));
  CHECK(has_data(missed));
  CHECK(nodes.direct("EXISTS", "keyfan:1:{0}:copy:k") == 1);
}

TEST_CASE("janitor: it retires nothing while a replica may lack the key's change") {
  Yard yard({.replicas_each = 1});
  const Layout layout = yard.indexed("k");
  Redis& replica = yard.nodes.replica_of(yard.nodes.owner("k"));
  wait_until("the replica is online",
             [&] { return yard.nodes.owner("k")("INFO", "replication").contains("state=online"); });
  replica.freeze();
  CHECK_FALSE(yard.drive.attempt(yard.janitor.pass(all_due)));
  CHECK(yard.has_data(layout));
  replica.thaw();
  wait_until("a pass succeeds",
             [&] { return static_cast<bool>(yard.drive.attempt(yard.janitor.pass(10 * all_due))); });
  CHECK(yard.is_fenced(layout));
}

TEST_CASE_METHOD(Yard, "janitor: it is silent until enabled, and passes at once when keys are evicted") {
  const Layout layout = split("evicted");
  bool enabled = false;
  drive.sent = 0;
  drive.in_background(janitor.run([&] { return enabled; }));
  drive.run_for(1500ms);
  CHECK(drive.sent == 0);

  // Only a pass for evictions can act: the turn for ordinary ones is taken again and again.
  const auto take_turn = [&] {
    const auto now = nodes.owner("keyfan:janitor:pass")("TIME");
    nodes.direct("SET", "keyfan:janitor:pass", std::stoll(now[0].text) * 1000 + 7000);
  };
  take_turn();
  enabled = true;
  Redis& node = nodes.owner("evicted");
  node.must("EXPIRE", "evicted", 1000);
  node.must("CONFIG", "SET", "maxmemory-policy", "volatile-lru", "maxmemory", 1);
  wait_until("the descriptor is evicted", [&] { return node("EXISTS", "evicted") == 0; });
  node.must("CONFIG", "SET", "maxmemory", 0);
  wait_until("its parts are freed", [&] {
    take_turn();
    drive.run_for(100ms);
    return is_fenced(layout);
  });
}

TEST_CASE_METHOD(Yard,
                 "janitor: a proxy frees an expired key's parts and ends a key that a crash left empty") {
  const Keyfan proxy(nodes, "rules: [{name: h, match: 'h:*', strategy: bucketed_hash}]");
  const Layout expired = split("h:expired");
  const Layout empty = split("h:empty");
  const Layout kept = split("h:kept");
  nodes.direct("PEXPIRE", "h:expired", 1);
  for (const auto part : empty.parts.list()) nodes.direct("DEL", empty.name(part));
  wait_until("both are retired",
             [&] { return is_fenced(expired) && nodes.direct("EXISTS", "h:empty") == 0; });
  CHECK(has_data(kept));
}

}  // namespace
}  // namespace keyfan::test
