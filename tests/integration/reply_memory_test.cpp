// Large replies wait their turn for `reply_memory`.

#include <catch2/catch.hpp>

#include "support/crowd.hpp"

namespace keyfan::test {
namespace {

/// With no quarantine, the peak of a sanitized proxy shows what it holds.
struct Rig {
  Cluster cluster;
  Keyfan proxy{cluster,
               "reply_memory: 16MiB\nautopilot: false\ncluster:\n  timeout: 60s\n"
               "rules: [{name: c, match: 'c:*', strategy: chunked_string}, {name: h, match: h, strategy: "
               "bucketed_hash, buckets: 256, split_at: 0}]",
               {"ASAN_OPTIONS=quarantine_size_mb=0"}};
  Client client = proxy.client();
};

std::string value_of(char letter) { return std::string(8 << 20, letter); }

TEST_CASE_METHOD(Rig, "reply memory: a client that reads late gets all of its pipeline, in order") {
  // Past the proxy, which would otherwise know its size.
  REQUIRE(cluster.direct("SET", "a", value_of('a')) == "OK");
  REQUIRE(client("SET", "small", "s") == "OK");
  // This opens the window, so that all the reads are sent at once.
  client.pipeline(std::vector(200, command("GET", "small")));
  const std::size_t before = proxy.peak_memory();
  constexpr int count = 40;
  std::string requests;
  for (int i = 0; i < count; ++i)
    requests += encode({"GET", "a"}) + encode({"GET", "small"}) + encode({"PING"});
  client.send_bytes(requests);
  wait_until("the node has sent them",
             [&] { return cluster.stat("total_net_output_bytes") > count * (7 << 20); });
  for (int i = 0; i < count; ++i) {
    REQUIRE((client.read() == value_of('a')));
    REQUIRE(client.read() == "s");
    REQUIRE(client.read() == "PONG");
  }
  CHECK(proxy.peak_memory() - before < std::size_t{150} << 20);
}

TEST_CASE_METHOD(Rig, "reply memory: reads of a large field take turns, also when they are served together") {
  REQUIRE(client("HSET", "h", "big", value_of('a'), "small", "s") == 2);
  wait_until("it is split", [&] {
    const Reply entries = cluster.direct("XRANGE", "h", "-", "+");
    return !entries.is_error() && entries[0][1][1].contains(" stable ");
  });
  client.pipeline(std::vector(200, command("HGET", "h", "small")));
  const std::size_t before = proxy.peak_memory();
  const std::int64_t sent = cluster.stat("total_net_output_bytes");
  constexpr int count = 40;
  std::string requests = encode(GENERATE(command("HLEN", "h"), command("HDEL", "h", "absent")));
  for (int i = 0; i < count; ++i) requests += encode({"HGET", "h", "big"});
  client.send_bytes(requests);
  wait_until("the node has sent them",
             [&] { return cluster.stat("total_net_output_bytes") - sent > count * (7 << 20); });
  CHECK_FALSE(client.read().is_error());
  for (int i = 0; i < count; ++i) REQUIRE((client.read() == value_of('a')));
  CHECK(proxy.peak_memory() - before < std::size_t{150} << 20);
}

TEST_CASE_METHOD(Rig,
                 "reply memory: a value that is known to be large is fetched once for each read, in turn") {
  REQUIRE(client("SET", "a", value_of('a')) == "OK");
  for (const Reply& reply : client.pipeline(std::vector(12, command("GET", "a"))))
    CHECK((reply == value_of('a')));
  CHECK(cluster.stat("total_net_output_bytes") < 13 * (8 << 20));
}

TEST_CASE_METHOD(Rig, "reply memory: a read is not repeated behind its client's write") {
  std::vector<Command> commands;
  for (char letter = 'a'; letter < 'g'; ++letter) {
    REQUIRE(cluster.direct("SET", std::string{letter}, value_of(letter)) == "OK");
    commands.insert(commands.end(), {{"GET", {letter}}, {"SET", {letter}, "new"}});
  }
  const std::vector<Reply> replies = client.pipeline(commands);
  for (char letter = 'a'; letter < 'g'; ++letter)
    CHECK((replies[2 * static_cast<std::size_t>(letter - 'a')] == value_of(letter)));
}

TEST_CASE_METHOD(Rig, "reply memory: a crowd takes turns, and a client that will not read is dropped") {
  const std::string key = GENERATE("plain", "c:split");
  const std::string value(24 << 20, 'v');
  REQUIRE(client("SET", key, value) == "OK");
  Client idler = proxy.client();
  idler.send("GET", key);
  REQUIRE(idler.has_input(patience));
  const std::size_t before = proxy.peak_memory();
  on_clients(16, proxy, proxy, [&](Client& own, int) {
    const Reply reply = own("GET", key);
    insist(reply == value, reply);
  });
  proxy.wait_for_log("does not read its replies");
  CHECK(idler.read_until_closed().size() < value.size());
  CHECK(proxy.peak_memory() - before < std::size_t{200} << 20);
}

TEST_CASE_METHOD(Rig, "reply memory: a crowd reads a hash of many parts, in transactions too") {
  constexpr int fields = 1000;
  REQUIRE(client("HSET", "h", "first", "v") == 1);
  wait_until("it is split", [&] { return cluster.direct("TYPE", "h") == "stream"; });
  for (int i = 0; i < fields; ++i) REQUIRE(client("HSET", "h", i, std::string(10'000, 'v')) == 1);
  const std::size_t before = proxy.peak_memory();
  on_clients(30, proxy, proxy, [&](Client& own, int number) {
    const Reply all =
        number % 3 == 0 ? own("HVALS", "h") : own.pipeline({{"MULTI"}, {"HVALS", "h"}, {"EXEC"}})[2][0];
    insist(all.size() == fields + 1, all);
  });
  CHECK(proxy.peak_memory() - before < std::size_t{200} << 20);
}

TEST_CASE_METHOD(Rig,
                 "reply memory: only a client that keeps others waiting is dropped, however much it writes") {
  const std::string value(24 << 20, 'v');
  const std::string modest(500'000, 'm');
  REQUIRE(client("MSET", "big", value, "modest", modest) == "OK");
  Client hog = proxy.client();
  hog.send("GET", "big");
  REQUIRE(hog.has_input(patience));
  Client bystander = proxy.client();
  for (int i = 0; i < 20; ++i) bystander.send("GET", "modest");
  CHECK_FALSE(wait_until([&] { return proxy.log().find("closing client") != std::string::npos; }, 3s));

  client.send("GET", "big");
  const auto is_pestering = [&] {
    try {
      hog.send("PING");
      return true;
    } catch (const std::exception&) {
      return false;
    }
  };
  wait_until("the hog is closed", [&] { return !is_pestering(); });
  CHECK((client.read() == value));
  for (int i = 0; i < 20; ++i) CHECK((bystander.read() == modest));
}

}  // namespace
}  // namespace keyfan::test
