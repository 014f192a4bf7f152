#include <catch2/catch.hpp>

#include "rules/record_keeper.hpp"
#include "support/driver.hpp"
#include "support/keyfan.hpp"
#include "support/rules.hpp"

namespace keyfan::test {
namespace {

using namespace rules;
using Catch::Contains;
using config::Strategy;
using Names = std::vector<std::string>;

Record recorded(Cluster& nodes) { return Record::parse(nodes.direct("GET", record_key).text).value.value(); }

Names summary(const Record& record) {
  Names lines;
  for (const RecordedRule& each : record.rules) {
    lines.push_back(std::to_string(each.number) + ' ' + each.name + ' ' + std::string{name_of(each.state)});
  }
  return lines;
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

const std::string carts = "rules: [{name: carts, match: 'cart:*', strategy: bucketed_hash, split_at: 10}]";

TEST_CASE("record: format 1 stays as it is") {
  const std::string body =
      "number=2 name=my%20carts state=active since=4 strategy=bucketed_hash match=a:* match=%00%25%0a%ff= "
      "buckets=16\n"
      "number=1 name=bits state=draining since=6 strategy=sharded_bitmap match=b:* part_size=1024\n"
      "number=5 name=gone state=removed since=3 strategy=bucketed_hash match=c:*\n"
      "number=3 name=hot state=announced since=7 strategy=replicated match=d:* copies=15\n";
  Record record = Record::parse("keyfan-record 1 7 0\n" + body).value.value();
  CHECK(summary(record) ==
        Names{"2 my carts active", "1 bits draining", "5 gone removed", "3 hot announced"});
  CHECK(record.rules[0].match == Names{"a:*", std::string("\0%\n\xff=", 5)});
  CHECK_THAT(record.text(), Catch::StartsWith("keyfan-record 1 7 ") && Catch::EndsWith("\n" + body));

  const std::vector file{rule("new", "*"), rule("gone", "c:*"), rule("plain", "p", Strategy::none)};
  record.add_new(file, RuleState::announced);
  CHECK(summary(record).size() == 5);
  CHECK(summary(record).back() == "6 new announced");
  const RuleSet rules{record.live(file), file};
  CHECK(rules.find("a:1")->active);
  CHECK_FALSE(rules.find("b:1")->active);
  CHECK(rules.find("c:1")->name == "new");

  const std::string exempting =
      "number=1 name=a state=active since=1 strategy=bucketed_hash match=a:* except=a:%20*\n";
  const Record second = Record::parse("keyfan-record 1 1 0\n" + exempting).value.value();
  CHECK_THAT(second.text(), Catch::EndsWith(exempting));
  CHECK(RuleSet(second.live({}), {}).find("a: 1") == nullptr);

  const auto refusal = [](const std::string& text) { return Record::parse(text).failure.message; };
  const std::string start = "keyfan-record 1 1 0\nnumber=1 name=a state=active since=1 match=* ";
  CHECK_THAT(refusal("keyfan-record 2 1 0\n"), Contains("format \"2\"") && Contains("newer keyfan"));
  CHECK_THAT(refusal(start + "strategy=origami"), Contains("strategy=origami") && Contains("newer keyfan"));
  CHECK_THAT(refusal(start + "strategy=bucketed_hash folds=3"), Contains("folds=3"));
  CHECK_THAT(refusal(start + "strategy=sharded_bitmap"), Contains("damaged"));
  CHECK_THAT(refusal("hello"), Contains("damaged"));
}

TEST_CASE("record: it gives match and layout, and the file gives the rest and its exemptions") {
  Record record;
  record.add_new({rule("a", "a:*"), rule("b", "b:*")}, RuleState::active);
  std::vector file{rule("small", "a:small:*", Strategy::none), rule("b", "b:*"), rule("a", "z:*")};
  file[2].split_at = 7;
  file[2].layout.buckets = 3;

  const RuleSet rules{record.live(file), file};
  CHECK(rules.find("z:1") == nullptr);
  CHECK(rules.find("a:1")->split_at == 7);
  CHECK(rules.find("a:1")->layout.buckets == 0);
  CHECK(rules.find("a:1")->active);
  CHECK_FALSE(rules.find("a:small:1")->active);
  const Names notes = record.contradictions(file);
  REQUIRE(notes.size() == 2);
  CHECK_THAT(notes[0], Contains("\"a\" differs"));
  CHECK_THAT(notes[1], Contains("\"a\" comes before \"b\""));
}

TEST_CASE("record: a new file is not settled while its rules are on their way into the record") {
  Cluster nodes;
  Driver drive(nodes);
  std::vector<bool> settled;
  RecordKeeper keeper(drive, {}, [&](const Record& /*known*/, const Record& /*next*/) {
    settled.push_back(keeper.is_settled());
    return io::ready(std::optional<Record>{});
  });
  drive(keeper.refresh());
  REQUIRE(keeper.is_settled());

  settled.clear();
  keeper.use_file({rule("a", "a:*")});
  drive(keeper.refresh());
  CHECK(settled == std::vector{false});
  CHECK_FALSE(keeper.is_settled());
}

TEST_CASE("record: rules are appended, activated by anyone, and put back after a flush") {
  Cluster nodes;
  Driver drive(nodes);
  RecordKeeper idle(drive, {rule("plain", "*", Strategy::none)});
  drive(idle.refresh());
  CHECK(idle.is_settled());
  CHECK(nodes.keys().empty());

  nodes.on_primaries("CONFIG", "SET", "maxmemory", 1);
  RecordKeeper first(drive, {rule("a", "a:*")});
  RecordKeeper second(drive, {rule("b", "*"), rule("a", "a:*")});
  std::vector<io::Task<>> race;
  race.push_back(first.refresh());
  race.push_back(second.refresh());
  drive(io::all(std::move(race)));
  CHECK(summary(recorded(nodes)) == Names{"1 a announced", "2 b announced"});
  CHECK_FALSE(first.rules()->find("a:1")->active);
  CHECK_FALSE(first.is_settled());

  drive.skip(1h);
  drive(idle.refresh());  // It has only just heard of them.
  CHECK(summary(recorded(nodes)) == Names{"1 a announced", "2 b announced"});
  drive.skip(step_time);
  drive(idle.refresh());
  drive(first.refresh());
  CHECK(summary(recorded(nodes)) == Names{"1 a active", "2 b active"});
  CHECK(first.is_settled());

  const auto rules = first.rules();
  drive.sent = 0;
  drive(first.refresh());
  CHECK(drive.sent == 1);
  nodes.on_primaries("FLUSHALL");
  drive(first.refresh());
  CHECK(summary(recorded(nodes)) == Names{"1 a active", "2 b active"});
  CHECK(first.rules() == rules);

  nodes.on_primaries("FLUSHALL");
  RecordKeeper newcomer(drive, {rule("c", "c:*")});
  drive(newcomer.refresh());
  drive(first.refresh());
  drive(second.refresh());
  CHECK(summary(recorded(nodes)) == Names{"1 c announced", "3 a announced", "2 b announced"});

  nodes.on_primaries("CONFIG", "SET", "maxmemory", 0);
  nodes.direct("SET", record_key, "keyfan-record 2 of the future");
  drive.skip(step_time);
  CHECK_FALSE(drive.attempt(first.refresh()));
  CHECK(first.is_unreadable());
  CHECK(first.rules()->all().size() == 3);
  CHECK(nodes.direct("GET", record_key) == "keyfan-record 2 of the future");
}

TEST_CASE("record: activating a changed rule leaves its tombstone alone") {
  Cluster nodes;
  Driver drive(nodes);
  nodes.direct("SET", record_key,
               "keyfan-record 1 5 0\n"
               "number=2 name=a state=announced since=5 strategy=bucketed_hash match=a:*\n"
               "number=1 name=a state=removed since=5 strategy=bucketed_set match=*\n");
  RecordKeeper keeper(drive, {rule("a", "a:*")});
  drive(keeper.refresh());
  drive.skip(step_time);
  drive(keeper.refresh());
  CHECK(summary(recorded(nodes)) == Names{"2 a active", "1 a removed"});
}

TEST_CASE("record: serve listens once its rules are active, and other files do not hide the data") {
  Cluster nodes;
  const auto start = std::chrono::steady_clock::now();
  Keyfan proxy(nodes.seeds(), carts);
  CHECK(std::chrono::steady_clock::now() - start >= step_time);
  CHECK(summary(recorded(nodes)) == Names{"1 carts active"});

  Keyfan other(nodes.seeds(), "");
  Client client = proxy.client();
  int fields = 0;
  wait_until("the key is split", [&] {
    client("HSET", "cart:1", fields++, "v");
    return nodes.direct("TYPE", "cart:1") == "stream";
  });
  CHECK(other.client()("HLEN", "cart:1") == fields);

  nodes.direct("DEL", record_key);
  wait_until("the record is back", [&] { return nodes.direct("EXISTS", record_key) == 1; });
  CHECK(occurrences(other.log(), "\"carts\" is recorded in the cluster but is not in this file") == 1);
}

TEST_CASE("record: a paused proxy rereads it before serving, and one that cannot reach it serves on") {
  Cluster nodes;
  Keyfan sleeper(nodes);
  Client waiting = sleeper.client();
  CHECK(waiting("PING") == "PONG");
  CHECK(nodes.keys().empty());
  sleeper.freeze();

  Keyfan proxy(nodes.seeds(), carts);
  Client client = proxy.client();
  int fields = 0;
  wait_until("the key is split", [&] {
    client("HSET", "cart:1", fields++, "v");
    return nodes.direct("TYPE", "cart:1") == "stream";
  });
  waiting.send("TYPE", "cart:1");
  sleeper.thaw();
  CHECK(waiting.read() == "hash");

  Redis& keeper = nodes.owner(record_key);
  const std::string key = nodes.key_on(nodes.other_than(keeper), "cart:x");
  keeper.freeze();
  sleeper.wait_for_log("cannot use the record");
  CHECK(waiting("HSET", key, "f", "v") == 1);
  keeper.thaw();
  sleeper.wait_for_log("in use again");
}

TEST_CASE("record: serve names the seeds and records that it cannot use") {
  Cluster nodes;
  const Redis standalone;
  const TempDir directory;
  const auto serve = [&](const std::string& seeds) {
    const std::string yaml = "listen: " + std::to_string(free_port()) + "\ncluster: {seeds: " + seeds + "}\n";
    return run_keyfan({"serve", "--config", directory.write("keyfan.yaml", yaml + carts)});
  };
  const Outcome no_cluster = serve("[" + standalone.address() + "]");
  CHECK(no_cluster.status == 2);
  CHECK_THAT(no_cluster.err, Contains(standalone.address() + " is not a Redis Cluster node"));

  nodes.direct("SET", record_key, "keyfan-record 2 of the future");
  const Outcome newer = serve(nodes.seeds());
  CHECK(newer.status == 2);
  CHECK_THAT(newer.err, Contains("newer keyfan"));
  CHECK(nodes.direct("GET", record_key) == "keyfan-record 2 of the future");
  nodes.direct("DEL", record_key);

  const std::string dead = "127.0.0.1:" + std::to_string(free_port());
  nodes.node(0).freeze();
  const Keyfan proxy("[" + dead + ", " + nodes.node(0).address() + "]", "cluster:\n  timeout: 1s");
  CHECK_THAT(proxy.log(), Contains("seed " + dead + " is unreachable") &&
                              Contains("seed " + nodes.node(0).address() + " is unreachable"));
  Client client = proxy.client();
  CHECK(client("GET", "k").is_error("CLUSTERDOWN"));
  nodes.node(0).thaw();
  wait_until("the proxy serves", [&] { return client("SET", "k", "v") == "OK"; });
}

}  // namespace
}  // namespace keyfan::test
