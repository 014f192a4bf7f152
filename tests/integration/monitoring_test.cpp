// The metrics, KEYFAN SLOWLOG and the log's settings.

#include <boost/json/parse.hpp>
#include <catch2/catch.hpp>
#include <regex>
#include <sstream>

#include "support/keyfan.hpp"
#include "support/paths.hpp"

using namespace keyfan::test;

namespace {

const std::string carts =
    "{name: carts, match: 'cart:*', strategy: bucketed_hash, buckets: 16, split_at: 10}";

/// A proxy with `admin` set.
class Watched {
 public:
  Watched(const Cluster& cluster, const std::string& yaml) : proxy(cluster, with_admin(yaml)) {}

  std::string text() const {
    Client http(admin_);
    http.send_bytes("GET /metrics HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    const std::string response = http.read_until_closed();
    return response.substr(response.find("\r\n\r\n") + 4);
  }
  /// The sum of the series that start with `keyfan_` and this; -1 if there is none.
  double operator[](const std::string& series) const {
    std::optional<double> sum;
    std::istringstream lines(text());
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("keyfan_" + series))
        sum = sum.value_or(0) + std::stod(line.substr(line.rfind(' ')));
    }
    return sum.value_or(-1);
  }
  double of(const std::string& metric, const std::string& rule, const std::string& name) const {
    return (*this)[metric + "{rule=\"" + rule + "\",command=\"" + name + "\""];
  }
  double of(const std::string& metric, const Redis& node) const {
    return (*this)[metric + "{node=\"" + node.address() + "\""];
  }
  Reply reload(const std::string& yaml) const {
    proxy.write_config(with_admin(yaml));
    return proxy.client()("KEYFAN", "RELOAD");
  }

 private:
  std::string with_admin(const std::string& yaml) const {
    return "autopilot: false\nadmin: " + std::to_string(admin_) + "\n" + yaml;
  }

  Port admin_ = free_port();

 public:
  Keyfan proxy;
};

void fill_cart(Client& client) {
  Command words{"HSET", "cart:1"};
  for (int i = 0; i < 100; ++i) append(words, command("field" + std::to_string(i), i));
  client(words);
}

/// Holds up every node, and so the next command, for longer than the slow log's default.
void pause(Cluster& cluster) { cluster.on_primaries("CLIENT", "PAUSE", 300); }

}  // namespace

TEST_CASE("metrics: each way of a request is counted under its rule and command, with its fan-out") {
  Cluster cluster;
  const std::string rules = carts + ", {name: flags, match: 'flag:*', cache: {ttl: 1h}}" +
                            ", {name: feeds, match: feed, strategy: segmented_list, split_at: 4, segment: 2}";
  const Watched metrics(cluster, "rules: [" + rules + "]");
  Client one = metrics.proxy.client();
  Client other = metrics.proxy.client(3);
  const auto fan_out = [&](const std::string& rule, const std::string& name) {
    return metrics.of("fanout_commands_total", rule, name);
  };

  for (Client* client : {&one, &other}) client->pipeline(std::vector<Command>(50, {"GET", "secret-key"}));
  one.pipeline({{"SET", "a", "x"}, {"INCR", "a"}, {"MGET", "a", "b", "c"}, {"secret-name"}, {"PING"}});
  one.pipeline({{"MULTI"}, {"STRLEN", "a"}, {"STRLEN", "a"}, {"EXEC"}, {"BLPOP", "jobs", "0.01"}});
  CHECK(metrics.of("requests_total", "", "get") == 100);
  CHECK(metrics.of("request_errors_total", "", "get") == 0);
  CHECK(metrics.of("request_duration_seconds_count", "", "get") == 100);
  CHECK(metrics.of("request_duration_seconds_sum", "", "get") > 0);
  CHECK(metrics.of("request_errors_total", "", "incr") == 1);
  CHECK(metrics.of("request_errors_total", "", "unknown") == 1);
  CHECK(metrics.of("requests_total", "", "mget") == 1);
  CHECK(metrics.of("requests_total", "", "strlen") == 2);
  CHECK(metrics.of("requests_total", "", "blpop") == 1);
  CHECK(metrics.of("request_duration_seconds_count", "", "blpop") == -1);
  CHECK(fan_out("", "get") == 100);
  CHECK(fan_out("", "mget") == 3);
  CHECK(fan_out("", "ping") == 0);
  CHECK(fan_out("", "exec") == 4);
  CHECK(fan_out("", "blpop") == 2);
  CHECK(metrics["clients "] == 2);
  CHECK(metrics["buffer_bytes "] > 0);
  CHECK_THAT(metrics.text(), !Catch::Contains("secret"));

  fill_cart(one);
  wait_until("the hash is split", [&] { return metrics["moves_total{result=\"done\""] == 1; });
  CHECK(metrics["moves_in_progress "] == 0);
  // Commands that run side by side are charged only their own: one or two for each of 16 parts, and perhaps a
  // few looks at the key.
  for (Client* client : {&one, &other}) client->send("HLEN", "cart:1");
  Client third = metrics.proxy.client();
  CHECK(third("HKEYS", "cart:1").size() == 100);
  for (Client* client : {&one, &other}) CHECK(client->read() == 100);
  CHECK(fan_out("carts", "hlen") == Approx(2 * 18).margin(4));
  CHECK(fan_out("carts", "hkeys") == Approx(34).margin(2));
  one("MGET", "a", "cart:1");
  CHECK(metrics.of("requests_total", "carts", "mget") == 1);
  one("RPUSH", "feed", Command(20, "item"));
  wait_until("the list is split", [&] { return metrics["moves_total{result=\"done\""] == 2; });
  CHECK(metrics["moves_total{result=\"failed\""] == 0);

  wait_until("a read hits", [&] { return one("GET", "flag:1").is_nil() && metrics["cache_hits_total"] > 0; });
  const double misses = metrics["cache_misses_total{rule=\"flags\""];
  const double sent = fan_out("flags", "get");
  one.pipeline(std::vector<Command>(9, {"GET", "flag:1"}));
  one("GET", "flag:2");
  CHECK(metrics["cache_hits_total{rule=\"flags\""] == 10);
  CHECK(metrics["cache_misses_total{rule=\"flags\""] == misses + 1);
  CHECK(fan_out("flags", "get") == sent + 2);
  CHECK(metrics["cache_bytes "] > 0);
  one("MGET", "cart:2", "flag:3");
  CHECK(metrics["cache_misses_total{rule=\"flags\""] == misses + 2);
  one("HSET", "flag:hash", "field", 1);
  for (int i = 0; i < 3; ++i) CHECK(one("GET", "flag:hash").is_error());
  CHECK(metrics["cache_hits_total{rule=\"flags\""] == 10);

  // A rule in front shifts the others.
  REQUIRE(metrics.reload("rules: [{name: \"a\\\"b\\\\\", match: 'odd:*', cache: {}}, " + rules + "]") ==
          "OK");
  one.pipeline({{"GET", "odd:1"}, {"HLEN", "cart:1"}, {"GET", "a"}});
  CHECK(metrics.of("requests_total", R"(a\"b\\)", "get") == 1);
  CHECK(metrics.of("requests_total", "carts", "hlen") == 3);
  CHECK(metrics.of("requests_total", "", "get") == 101);

  const TempDir folder;
  const std::string text = metrics.text();
  const Outcome checked = run({"sh", "-c", "promtool check metrics <\"$0\"", folder.write("metrics", text)});
  INFO(checked.out << checked.err);
  CHECK(checked.status == 0);

  const std::string alerts = read_file(source_path("docker/prometheus/alerts.yaml"));
  const std::regex used{"keyfan_[a-z_]+"};
  for (std::sregex_iterator name{alerts.begin(), alerts.end(), used}; name != std::sregex_iterator{}; ++name)
    CHECK(text.find("\n" + name->str()) != std::string::npos);
  const std::string page = read_file(source_path("docs/reference/monitoring.md"));
  const std::regex served{"# TYPE keyfan_([a-z_]+)"};
  for (std::sregex_iterator name{text.begin(), text.end(), served}; name != std::sregex_iterator{}; ++name)
    CHECK_THAT(page, Catch::Contains("`" + name->str(1) + "`"));
}

TEST_CASE("metrics: a read that `top` serves is a hit") {
  Cluster cluster;
  const Watched metrics(cluster, "rules: [{name: boards, match: board, top: {size: 3, refresh: 1m}}]");
  Client client = metrics.proxy.client();
  client("ZADD", "board", 1, "ann", 2, "bob");
  const Command read{"ZREVRANGE", "board", "0", "1"};
  const auto hits = [&] { return metrics["cache_hits_total{rule=\"boards\""]; };
  wait_until("a read hits", [&] { return client(read) == array("bob", "ann") && hits() > 0; });
  const double before = hits();
  client.pipeline(std::vector<Command>(9, read));
  CHECK(hits() == before + 9);
}

TEST_CASE("metrics: a node's bytes, redirects and trouble") {
  Cluster cluster;
  const Watched metrics(cluster, "");
  Client client = metrics.proxy.client();
  Redis& node = cluster.owner("big");
  const std::string value(4'000'000, 'v');
  const double sent = metrics.of("node_sent_bytes_total", node);
  const double received = metrics.of("node_received_bytes_total", node);
  client("RPUSH", "big", value);
  CHECK(client("BLPOP", "big", 0).size() == 2);  // On a private line.
  CHECK(metrics.of("node_sent_bytes_total", node) - sent == Approx(value.size()).epsilon(0.1));
  CHECK(metrics.of("node_received_bytes_total", node) - received == Approx(value.size()).epsilon(0.1));
  const double commands = metrics.of("node_commands_total", node);
  client.pipeline(std::vector<Command>(2000, {"GET", "big"}));
  CHECK(metrics.of("node_commands_total", node) - commands == Approx(2000).epsilon(0.1));

  SlotMove move = cluster.begin_move(cluster.slot_of("big"), cluster.other_than(node));
  client("GET", "big");
  CHECK(metrics["redirects_total{kind=\"ask\""] == 1);
  move.finish();
  // Back and forth, since a refresh of the slot map can come before the read.
  wait_until("a read is sent to the slot's last owner", [&] {
    cluster.move_slot(cluster.slot_of("big"), cluster.other_than(cluster.owner("big")));
    client("GET", "big");
    return metrics["redirects_total{kind=\"moved\""] > 0;
  });

  CHECK(metrics["node_primary"] == 3);
  CHECK(metrics["node_in_trouble"] == 0);
  const std::string key = cluster.key_on(node);
  node.kill();
  client.send("GET", key);
  wait_until("the node is in trouble", [&] { return metrics.of("node_in_trouble", node) == 1; });
  CHECK(metrics["node_in_trouble"] == 1);
  node.restart();
  wait_until("it is well again", [&] { return metrics["node_in_trouble"] == 0; });
}

TEST_CASE("metrics: the alert rules are valid, and fire when they should") {
  for (const Command& arguments : {command("check", "rules", source_path("docker/prometheus/alerts.yaml")),
                                   command("test", "rules", source_path("tests/fixtures/alerts.yaml"))}) {
    const Outcome outcome = run(command("promtool", arguments));
    INFO(outcome.out << outcome.err);
    CHECK(outcome.status == 0);
  }
}

TEST_CASE("slowlog: it lists slow commands of all threads, and no waiting") {
  Cluster cluster;
  const std::string rest = "\nallow_admin: true\nrules: [" + carts + "]";
  const Watched watched(cluster, "slowlog: {slower_than: 1h}" + rest);
  Client one = watched.proxy.client();
  Client other = watched.proxy.client(3);
  fill_cart(one);
  wait_until("the hash is split", [&] { return watched["moves_total{result=\"done\""] == 1; });
  CHECK(one("KEYFAN", "SLOWLOG", "GET") == array());

  REQUIRE(watched.reload("slowlog: {slower_than: 20ms, length: 3}" + rest) == "OK");
  one("CLIENT", "SETNAME", "checkout");
  CHECK(other("KEYFAN", "SLOWLOG", "RESET") == "OK");
  // How long a pause still lasts depends on the machine, so each command is tried until it was slow.
  const auto logged = [&](Client& client, const Command& words) {
    Reply entry;
    wait_until("the command is logged", [&] {
      pause(cluster);
      client(words);
      const Reply entries = client("KEYFAN", "SLOWLOG", "GET", 1);
      if (entries.size() == 1) entry = entries[0];
      return entries.size() == 1 && entry[3][0] == words[0];
    });
    return entry;
  };

  const Reply split = logged(one, {"HLEN", "cart:1"});
  CHECK(split[1].integer() == Approx(std::time(nullptr)).epsilon(0).margin(120));
  CHECK(split[2].integer() > 20'000);
  CHECK(split[3] == array("HLEN", "cart:1"));
  CHECK(one("CLIENT", "INFO").contains(" addr=" + split[4].text + " "));
  CHECK(split[5] == "checkout");
  CHECK(split[6] == "carts");
  CHECK(split[7].integer() == Approx(18).margin(2));

  Command many{"MGET", std::string(200, 'k')};
  for (int i = 0; i < 39; ++i) append(many, i);
  const Reply cut = logged(other, many);
  CHECK(cut[0].integer() > split[0].integer());
  REQUIRE(cut[3].size() == 32);
  CHECK(cut[3][1] == std::string(128, 'k') + "... (72 more bytes)");
  CHECK(cut[3][31] == "... (10 more arguments)");
  CHECK(cut[6] == nil);
  CHECK(cut[7] == 40);

  CHECK(logged(one, {"CONFIG", "SET", "hz", "10"})[3] == array("CONFIG", "SET", "hz", "(redacted)"));
  logged(other, {"GET", "a"});
  one.pipeline({{"BLPOP", "jobs", "0.1"}, {"PING"}, {"WAIT", "1", "100"}});
  const Reply all = one("KEYFAN", "SLOWLOG", "GET", -1);
  REQUIRE(all.size() == 3);
  CHECK(array(all[0][3][0], all[1][3][0], all[2][3][0]).elements == array("GET", "CONFIG", "MGET").elements);
  CHECK(one("KEYFAN", "SLOWLOG", "LEN") == 3);
  CHECK(one("KEYFAN", "SLOWLOG", "GET", 0) == array());
  for (const Command& wrong : std::vector<Command>{{}, {"GET", "-2"}, {"GET", "x"}, {"LEN", "1"}, {"NOSUCH"}})
    CHECK(one("KEYFAN", "SLOWLOG", wrong).is_error("ERR"));

  REQUIRE(watched.reload("slowlog: {length: 0}" + rest) == "OK");
  pause(cluster);
  one("GET", "a");
  CHECK(one("KEYFAN", "SLOWLOG", "LEN") == 0);
}

TEST_CASE("log: every line is a JSON object, and the level follows a reload") {
  Cluster cluster({.primaries = 1});
  // The second rule draws a warning at the start.
  const std::string rules = "\nrules: [{name: all, match: 'a*'}, {name: hidden, match: 'ab*'}]";
  Keyfan proxy(cluster, "log: {format: json}\nwarn_at: {size: 1KiB}" + rules);
  Client client = proxy.client();
  client("SET", "\"\xff\n\\", std::string(2000, 'v'));
  proxy.wait_for_log("xff");

  proxy.write_config("log: {format: json, level: error}\nwarn_at: {size: 1KiB}" + rules);
  CHECK(client("KEYFAN", "RELOAD") == "OK");
  proxy.write_config("admin: 9180\nwarn_at: {size: 1KiB}");
  CHECK(client("KEYFAN", "RELOAD").contains("`admin` has changed, which needs a restart"));
  proxy.stop();

  std::vector<std::string> levels;
  std::istringstream lines(proxy.log());
  for (std::string line; std::getline(lines, line);) {
    INFO(line);
    const boost::json::object entry = boost::json::parse(line).as_object();
    CHECK(entry.at("time").as_string().ends_with('Z'));
    CHECK_FALSE(entry.at("message").as_string().starts_with("reloaded"));
    levels.emplace_back(entry.at("level").as_string().c_str());
  }
  CHECK(levels.front() == "warning");
  CHECK_THAT(levels, Catch::VectorContains(std::string{"info"}));
  CHECK(levels.back() == "error");
}
