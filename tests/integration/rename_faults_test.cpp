// RENAME and COPY on a real cluster whose slots move, whose primaries fail and whose replicas lag.

#include <catch2/catch.hpp>
#include <list>

#include "config/load.hpp"
#include "engine/engine.hpp"
#include "multikey/rename/journal.hpp"
#include "rules/record.hpp"
#include "support/collections.hpp"
#include "support/driver.hpp"
#include "support/keyfan.hpp"
#include "support/stored_parts.hpp"

namespace keyfan::test {
namespace {

constexpr std::string_view settings = R"(cluster:
  timeout: 20s
rules:
  - {name: h, match: 'h:*', strategy: bucketed_hash, split_at: 10, buckets: 4}
  - {name: l, match: 'l:*', strategy: segmented_list, split_at: 10, segment: 4}
  - {name: s, match: 's:*', strategy: bucketed_set, split_at: 10, buckets: 8}
  - {name: g, match: 'g.*', strategy: grouped_strings}
)";
constexpr std::int64_t far = 4102444800123;
constexpr int fields = 50;

/// Serves commands as a proxy does, but can stop each just before its destination gets the value.
class Renamer final : cluster::Sender {
 public:
  Renamer(Cluster& nodes, const std::vector<config::Rule>& rules) : driver_(nodes) {
    record.add_new(rules, rules::RuleState::active);
    engine_.use(std::make_shared<RuleSet>(record.live(rules), rules));
    const resp::Frame table = driver_(cluster::frame(driver_, cluster::Command{cluster::Slot{}, "COMMAND"}));
    engine_.use(
        std::make_shared<Commands>(cluster::CommandTable::parse(table).value_or(cluster::CommandTable{})));
  }

  resp::Frame operator()(const Command& words) { return driver_(engine_.execute(words)); }

  void stop_before_landing(const Command& words) {
    destination_ = words[2];
    driver_.in_background(serve(words, replies_.emplace_back()));
    run_until([&] { return destination_.empty() || !replies_.back().empty(); });
    REQUIRE(replies_.back() == "");
  }
  /// Starts the command, if one is given, or else resumes. It stops before the `count`th request that has the
  /// text.
  void stop_before(const std::string& text, int count, const Command& words = {}) {
    stop_text_ = text;
    stop_count_ = count;
    words.empty() ? resume() : driver_.in_background(serve(words, replies_.emplace_back()));
    run_until([&] { return stop_count_ == 0; });
  }
  void resume() {
    for (cluster::Request* request : std::exchange(parked_, {})) driver_.submit(*request);
  }
  /// Resumes the stopped commands, and gives their replies.
  std::vector<resp::Frame> finish() {
    resume();
    run_until([&] { return std::ranges::count(replies_, "") == 0; });
    const std::list<resp::Frame> replies = std::exchange(replies_, {});
    return {replies.begin(), replies.end()};
  }
  void run_until(const std::function<bool()>& condition) {
    wait_until("the renames get on", [&] {
      driver_.run_for(10ms);
      return condition();
    });
  }

  rules::Record record{.version = 1};
  /// What waits for replicas and retries go by.
  io::Duration limit = 10s;

 private:
  io::Task<> serve(Command words, resp::Frame& reply) {
    reply = co_await engine_.execute(std::move(words));
    co_return {};
  }

  /// The landing is the one script with the destination as the first of four or five keys.
  void submit(cluster::Request& request) override {
    if (stop_count_ > 0 && request.wire.view().find(stop_text_) != std::string_view::npos) {
      if (--stop_count_ == 0) return parked_.push_back(&request);
    }
    for (const char* keys : {"4", "5"}) {
      const std::string start = resp::bulk(keys) + resp::bulk(destination_);
      if (destination_.empty() || request.wire.view().find(start) == std::string_view::npos) continue;
      destination_.clear();
      return parked_.push_back(&request);
    }
    driver_.submit(request);
  }
  [[nodiscard]] const cluster::Topology& topology() const override { return driver_.topology(); }
  [[nodiscard]] io::Clock& clock() const override { return driver_.clock(); }
  [[nodiscard]] io::Duration timeout() const override { return limit; }

  std::string destination_;
  std::string stop_text_;
  int stop_count_ = 0;
  std::vector<cluster::Request*> parked_;
  std::list<resp::Frame> replies_;
  parts::Recalls recalls_;
  Engine engine_{*this, recalls_, 1, [](std::string_view) {}};
  Driver driver_;
};

/// Sources share a slot on one node, and destinations a slot on another.
struct Stage {
  explicit Stage(const ClusterOptions& options = {}) : cluster(options) {}

  /// Each command, once on a plain hash and once on a split one. The destinations have an old value.
  std::vector<Command> prepare(const Command& names) {
    std::vector<Command> commands;
    for (const std::string& name : names) {
      for (const std::string prefix : {"plain:", "h:"}) {
        const std::string number = std::to_string(++keys);
        const std::string source = std::string{prefix}.append(from).append(number);
        Command& words =
            commands.emplace_back(command(name, source, std::string{prefix}.append(to).append(number)));
        if (name == "COPY") words.emplace_back("REPLACE");
        wait_until("the source is ready", [&] {
          client(hashes.adding(source, 0, fields));
          return prefix != "h:" || cluster.direct("TYPE", source) == "stream";
        });
        if (prefix == "h:") proxy.wait_for_log(std::string{"moved \""}.append(source).append("\""));
        client("PEXPIREAT", source, far);
        client("SET", words[2], "old");
      }
    }
    return commands;
  }

  void check_value(const std::string& key) {
    CAPTURE(key);
    CHECK(hashes.are_numbered(client(hashes.reading(key)).strings(), fields));
    // A slot migration carries TTLs as lengths of time, which adds the time of the journey.
    CHECK(std::abs(client("PEXPIRETIME", key).integer() - far) < patience.count());
  }
  void check_done(const std::vector<Command>& commands) {
    for (const Command& words : commands) {
      check_value(words[2]);
      if (words[0] == "COPY") check_value(words[1]);
      if (words[0] == "RENAME") CHECK(client("EXISTS", words[1]) == 0);
    }
  }

  /// Brings the journal's deadlines forward, and waits until the proxy has seen every rename through.
  void wait_for_journal() {
    using rename::journal::Entry;
    for (const std::string& journal : cluster.keys("keyfan:renames*")) {
      for (const auto& [id, text] : cluster.direct("HGETALL", journal).pairs()) {
        Entry entry = Entry::parse(text).value_or(Entry{});
        entry.deadline = {};
        cluster.direct("HSET", journal, id, entry.text());
      }
    }
    wait_until("the journals are empty", [&] { return cluster.keys("keyfan:renames*").empty(); });
    CHECK(cluster.keys("keyfan:parcel:*").empty());
    CHECK(cluster.keys("keyfan:ticket:*").empty());
  }

  /// Gives the replica of the slot's primary, once it has every write.
  Redis& synced_replica(const std::string& tag) {
    Redis& primary = cluster.owner(tag);
    primary.must("SET", tag, "marker");
    REQUIRE(primary("WAIT", 1, 30000) == 1);
    return cluster.replica_of(primary);
  }
  void fail_over(const std::string& tag, Redis& replica) {
    cluster.owner(tag).kill();
    replica.must("CLUSTER", "FAILOVER", "TAKEOVER");
    replica.must("CLIENT", "UNPAUSE");
    wait_until("the new primary is found", [&] {
      return renamer({"GET", tag}) == resp::bulk("marker") && client("GET", tag) == "marker";
    });
  }

  const CollectionType& hashes = collection_types()[0];
  Cluster cluster;
  Keyfan proxy{cluster, settings};
  Client client = proxy.client();
  Renamer renamer{cluster, config::load(proxy.config_path()).settings.rules};
  const std::string from = "{" + cluster.key_on(cluster.node(1)) + "}";
  const std::string to = "{" + cluster.key_on(cluster.node(2)) + "}";
  int keys = 0;
};

const Command both{"RENAME", "COPY"};
const std::vector<resp::Frame> both_done{"+OK\r\n", "+OK\r\n", ":1\r\n", ":1\r\n"};

TEST_CASE("rename faults: either key's slot migrates") {
  Stage stage;
  Cluster& cluster = stage.cluster;
  for (const std::string& tag : {stage.from, stage.to}) {
    CAPTURE(tag == stage.from);
    const auto begin_move = [&] {
      return cluster.begin_move(cluster.slot_of(tag), cluster.other_than(cluster.owner(tag)));
    };
    const auto finish_once_met = [&](SlotMove& move, std::int64_t errors) {
      stage.renamer.run_until([&] { return move.source.stat("total_error_replies") > errors; });
      move.finish();
      cluster.wait_until_settled();
    };

    // The commands come when some of the slot's keys have moved.
    std::vector<Command> commands = stage.prepare(both);
    SlotMove early = begin_move();
    for (const int moved : {0, 1}) early.move_key(commands[moved][tag == stage.from ? 1 : 2]);
    std::int64_t errors = early.source.stat("total_error_replies");
    std::list<Client> clients;
    for (const Command& words : commands) clients.emplace_back(stage.proxy.client()).send(words);
    finish_once_met(early, errors);
    for (Client& client : clients) CHECK_THAT(client.read().text, Catch::Matches("OK|1"));
    stage.check_done(commands);

    // The slot leaves with the parcel, the hold or the ticket in it.
    commands = stage.prepare(both);
    for (const Command& words : commands) stage.renamer.stop_before_landing(words);
    SlotMove late = begin_move();
    late.move_all_keys();
    errors = late.source.stat("total_error_replies");
    stage.renamer.resume();
    finish_once_met(late, errors);
    CHECK(stage.renamer.finish() == both_done);
    stage.check_done(commands);
  }
  stage.wait_for_journal();
}

TEST_CASE("rename faults: either key's primary fails halfway") {
  Stage stage({.replicas_each = 1});
  for (const std::string& tag : {stage.from, stage.to}) {
    CAPTURE(tag == stage.from);
    const std::vector<Command> commands = stage.prepare(both);
    for (const Command& words : commands) stage.renamer.stop_before_landing(words);
    stage.fail_over(tag, stage.synced_replica(tag));
    CHECK(stage.renamer.finish() == both_done);
    stage.check_done(commands);
  }
  stage.wait_for_journal();
}

TEST_CASE("rename faults: a copy that a failover has cut short never arrives") {
  const std::string name = GENERATE("RENAME", "COPY");
  // Before the check that no failover has come, and after it.
  const std::string stop = GENERATE("keyfan:ticket:", "HEXISTS");
  CAPTURE(name, stop);
  Stage stage({.replicas_each = 1});
  const CollectionType& lists = collection_types()[3];
  const std::string source = "l:" + stage.from;
  const std::string destination = "l:" + stage.to;
  stage.client(lists.adding(source, 0, fields));
  wait_until("it is in segments", [&] { return stored_parts(stage.cluster, "list").size() > 10; });
  stage.renamer.limit = 2s;
  stage.renamer.stop_before("RPUSH", 3, {name, source, destination});
  Redis& replica = stage.synced_replica(stage.to);
  // A paused replica applies nothing that its primary sends.
  replica.must("CLIENT", "PAUSE", 600'000, "WRITE");
  stage.renamer.stop_before(stop, 1);
  stage.fail_over(stage.to, replica);
  wait_until("the new primary is known", [&] { return stage.renamer({"EXISTS", destination}) == ":0\r\n"; });
  CHECK_THAT(stage.renamer.finish()[0], Catch::StartsWith("-TRYAGAIN"));
  CHECK(stage.client("EXISTS", destination) == 0);
  wait_until("the source is whole",
             [&] { return lists.are_numbered(stage.client(lists.reading(source)).strings(), fields); });
}

TEST_CASE("rename faults: a plain BITOP result that a failover has cut short never arrives") {
  const bool is_over_split_key = GENERATE(false, true);
  CAPTURE(is_over_split_key);
  Stage stage({.replicas_each = 1});
  const std::string source = "plain:" + stage.from;
  const std::string destination = "h:" + stage.to;
  stage.client("SETRANGE", source, 5 << 20, "x");
  if (is_over_split_key) {
    stage.client(stage.hashes.adding(destination, 0, fields));
    stage.proxy.wait_for_log("moved \"" + destination + "\"");
  }
  stage.renamer.limit = 2s;
  stage.renamer.stop_before("APPEND", 2, {"BITOP", "NOT", destination, source});
  Redis& replica = stage.synced_replica(stage.to);
  replica.must("CLIENT", "PAUSE", 600'000, "WRITE");
  // The second to name the seal is the step that installs the value.
  stage.renamer.stop_before("keyfan:ticket:", 2);
  stage.fail_over(stage.to, replica);
  wait_until("the new primary is known", [&] {
    return stage.renamer({"TYPE", destination}).starts_with('+');
  });
  CHECK_THAT(stage.renamer.finish()[0], Catch::StartsWith("-TRYAGAIN"));
  CHECK(stage.client("HLEN", destination) == (is_over_split_key ? fields : 0));
  CHECK(stage.renamer({"BITOP", "NOT", destination, source}) == resp::integer((5 << 20) + 1));
  CHECK(stage.client("STRLEN", destination) == (5 << 20) + 1);
}

TEST_CASE("rename faults: with replicas, a plain value takes a split key's place and leaves no seal") {
  Stage stage({.replicas_each = 1});
  for (const Command& words :
       {command("SET", "s:1", "v"), command("SUNIONSTORE", "s:2", "s:small", "absent")}) {
    stage.client("SADD", "s:small", 1);
    stage.client(collection_types()[1].adding(words[1], 0, fields));
    stage.proxy.wait_for_log("moved \"" + words[1] + "\"");
    CHECK_FALSE(stage.client(words).is_error());
  }
  CHECK(stage.client("GET", "s:1") == "v");
  CHECK(stage.client("SMEMBERS", "s:2").strings() == Command{"1"});
  CHECK(stage.cluster.keys("keyfan:ticket:*").empty());
}

TEST_CASE("rename faults: a STORE onto its own source loses no member if a failover drops its hold") {
  Stage stage({.replicas_each = 1});
  const CollectionType& sets = collection_types()[1];
  const std::string key = "s:" + stage.from;
  stage.client(sets.adding(key, 0, fields));
  stage.proxy.wait_for_log("moved \"" + key + "\"");
  Redis& replica = stage.synced_replica(stage.to);
  replica.must("CLIENT", "PAUSE", 600'000, "WRITE");
  // By then every part is held, and none has been read.
  stage.renamer.stop_before(" held set/", 1, {"SUNIONSTORE", key, key, "absent"});
  stage.fail_over(stage.to, replica);
  CHECK(stage.renamer.finish()[0] == resp::integer(fields));
  CHECK(sets.are_numbered(stage.client(sets.reading(key)).strings(), fields));
}

TEST_CASE("rename faults: a source stays until the destination's replica has the value") {
  const bool fails = GENERATE(true, false);
  CAPTURE(fails);
  Stage stage({.replicas_each = 1});
  const std::vector<Command> commands = stage.prepare({"RENAME"});
  for (const Command& words : commands) stage.renamer.stop_before_landing(words);
  Redis& replica = stage.synced_replica(stage.to);
  // A paused replica applies nothing that its primary sends.
  replica.must("CLIENT", "PAUSE", 600'000, "WRITE");
  stage.renamer.limit = 400ms;
  CHECK(stage.renamer.finish() == std::vector<resp::Frame>(2, "+OK\r\n"));
  for (const Command& words : commands) stage.check_value(words[2]);
  CHECK_THAT(stage.renamer({"HLEN", commands[1][1]}),
             Catch::StartsWith("-TRYAGAIN") && Catch::Contains("lags"));

  if (fails) {
    stage.fail_over(stage.to, replica);
    stage.wait_for_journal();
    for (const Command& words : commands) {
      stage.check_value(words[1]);
      CHECK(stage.client("GET", words[2]) == "old");
    }
  } else {
    replica.must("CLIENT", "UNPAUSE");
    stage.check_done(commands);
    stage.wait_for_journal();
  }
}

TEST_CASE("rename faults: a split value needs no replica of a third node") {
  Stage stage({.replicas_each = 1});
  const std::string source = "h:" + stage.from;
  const std::string destination = "h:" + stage.to;
  wait_until("the source is split", [&] {
    stage.client(stage.hashes.adding(source, 0, fields));
    return stage.cluster.direct("TYPE", source) == "stream";
  });
  stage.proxy.wait_for_log("moved \"" + source);
  stage.client("PEXPIREAT", source, far);
  stage.cluster.replica_of(stage.cluster.node(0)).must("CLIENT", "PAUSE", 600'000, "WRITE");
  stage.renamer.limit = 4s;
  CHECK(stage.renamer({"RENAME", source, destination}) == "+OK\r\n");
  stage.check_done({{"RENAME", source, destination}});
}

TEST_CASE("rename faults: an object's last field returns with the object's TTL") {
  Stage stage;
  stage.client("SET", "g.ann-age", 30);
  stage.client("PEXPIREAT", "g.ann", far);
  stage.renamer.stop_before_landing({"RENAMENX", "g.ann-age", "taken"});
  REQUIRE(stage.cluster.direct("EXISTS", "g.ann") == 0);
  stage.client("SET", "taken", "meanwhile");
  CHECK(stage.renamer.finish() == std::vector<resp::Frame>{":0\r\n"});
  CHECK(stage.client("GET", "g.ann-age") == "30");
  CHECK(stage.client("PEXPIRETIME", "g.ann") == far);
}

TEST_CASE("rename faults: both names of a RENAMENX are written while its value is away") {
  Stage stage;
  Client& client = stage.client;
  const auto race = [&](const std::string& source, const Command& before, const Command& meanwhile) {
    client("DEL", source, "taken");
    client(before);
    client("PEXPIREAT", source, far);
    stage.renamer.stop_before_landing({"RENAMENX", source, "taken"});
    client("SET", "taken", "meanwhile");
    wait_until("the source is written", [&] {
      client(meanwhile);
      return !source.starts_with("h:") || stage.cluster.direct("TYPE", source) == "stream";
    });
    CHECK(stage.renamer.finish() == std::vector<resp::Frame>{":0\r\n"});
    CHECK(client("GET", "taken") == "meanwhile");
    CHECK(stage.cluster.keys("keyfan-*").empty());
    CHECK(stage.cluster.keys("keyfan:parcel:*").empty());
  };
  for (const CollectionType& type : collection_types()) {
    CAPTURE(type.name);
    race("k", type.adding("k", 0, 3), type.adding("k", 3, 5));
    CHECK(type.are_numbered(client(type.reading("k")).strings(), 5));
    CHECK(client("PEXPIRETIME", "k") == far);
  }
  race("h:k", stage.hashes.adding("h:k", 0, 3), stage.hashes.adding("h:k", 3, fields));
  stage.check_value("h:k");
  race("k", {"XADD", "k", "5-1", "f", "old"}, {"XADD", "k", "2-1", "f", "new"});
  CHECK(client("XLEN", "k") == 2);

  // Neither value is dropped where the two cannot be joined.
  for (const Command& increment :
       std::vector<Command>{{"INCRBY", "k", "7"}, {"HINCRBY", "k", "f", "7"}, {"ZINCRBY", "k", "7", "m"}}) {
    client("DEL", "k", "taken");
    client(increment);
    const Reply old = client("DUMP", "k");
    stage.renamer.stop_before_landing({"RENAMENX", "k", "taken"});
    client("SET", "taken", "meanwhile");
    client(increment);
    const resp::Frame reply = stage.renamer.finish().at(0);
    const std::string kept = stage.cluster.keys("keyfan-*").at(0);
    CHECK_THAT(reply, Catch::StartsWith("-ERR keyfan could not rename") && Catch::Contains(kept));
    CHECK(client("DUMP", kept) == old);
    CHECK(client("DEL", kept, "k") == 2);
  }
}

TEST_CASE("rename faults: a proxy that missed the end of a rule splits no destination") {
  Stage stage;
  const Command words = stage.prepare({"COPY"})[1];
  stage.proxy.stop();
  rules::Record record = stage.renamer.record;
  ++record.version;
  record.rules[0].state = rules::RuleState::draining;
  record.rules[0].closed = true;
  stage.cluster.direct("SET", std::string{rules::record_key}, record.text());
  stage.renamer.limit = 400ms;
  CHECK_THAT(stage.renamer(words), Catch::StartsWith("-TRYAGAIN"));
  CHECK(stage.cluster.direct("GET", words[2]) == "old");
}

}  // namespace
}  // namespace keyfan::test
