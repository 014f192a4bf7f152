// What tells an operator what clients send: MONITOR, SLOWLOG and the refusals.

#include <catch2/catch.hpp>

#include "support/http.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

std::size_t count_in(const std::string& text, const std::string& piece) {
  std::size_t count = 0;
  for (std::size_t at = text.find(piece); at != std::string::npos; at = text.find(piece, at + 1)) ++count;
  return count;
}

TEST_CASE("MONITOR shows what Redis's shows") {
  const Cluster cluster;
  const Keyfan proxy(cluster, "password: pw\nrules: [{name: all, match: '*', strategy: auto, split_at: 0}]");
  const Redis reference({"--requirepass", "pw"});
  const auto shown_on = [](Port port) {
    Client watcher{port};
    watcher("AUTH", "pw");
    REQUIRE(watcher("MONITOR") == "OK");
    Client{port}.pipeline({{"GET", "too early"},
                           {"AUTH", "pw"},
                           {"HSET", "h", "f", std::string{"\"\\\r\n\t\a\b\0\xff ~", 11}},
                           {"hlen", "h"},
                           {"CONFIG", "GET", "port"},
                           {"WRONG"},
                           {"SELECT", "3"},
                           {"MULTI"},
                           {"INCR", "n"},
                           {"EXEC"},
                           {"ECHO", "end"}});
    std::string lines;
    while (!lines.ends_with("\"end\"\n")) {
      const std::string line = watcher.read().text;
      CHECK_THAT(line, Catch::Matches(R"(\d+\.\d{6} \[\d 127\.0\.0\.1:\d+\] .*)"));
      lines += line.substr(line.find('['), 2) + line.substr(line.find(']')) + '\n';
    }
    return lines;
  };
  CHECK(shown_on(proxy.port()) == shown_on(reference.port()));
}

TEST_CASE("MONITOR ends at RESET, and drops a watcher that does not read") {
  const Cluster cluster;
  const Keyfan proxy(cluster);
  Client client = proxy.client();
  Client watcher = proxy.client();
  REQUIRE(watcher("MONITOR") == "OK");
  CHECK(watcher("GET", "a").is_error());
  CHECK(watcher("RESET") == "RESET");
  CHECK(client("SET", "a", 1) == "OK");
  CHECK(watcher("GET", "a") == "1");

  REQUIRE(watcher("MONITOR") == "OK");
  const std::string big(1'000'000, 'v');
  wait_until("the watcher is dropped", [&] {
    REQUIRE(client("ECHO", big) == big);
    return !client("CLIENT", "LIST").contains("flags=O");
  });
  CHECK_THAT(proxy.log(), Catch::Contains("does not read what MONITOR shows"));
}

TEST_CASE("SLOWLOG gives keyfan's own log, in Redis's six fields and the client's names") {
  const Cluster cluster;
  const Keyfan proxy(cluster, "slowlog: 1ms");
  Client client = proxy.client();
  REQUIRE(client("SELECT", 1) == "OK");
  const std::string big(8'000'000, 'v');
  REQUIRE(client("SET", "slow", big) == "OK");
  const Reply entries = client("SLOWLOG", "GET", 1);
  REQUIRE(entries[0].size() == 6);
  CHECK(entries[0][3][1] == "slow");
  const std::string busy = "for i = 1, 1e6 do end";
  REQUIRE(client("EVAL", busy, 1, "key", "argument") == nil);
  CHECK(client("SLOWLOG", "GET", 1)[0][3] == array("EVAL", busy, "1", "key", "argument"));
  CHECK(client("SLOWLOG", "LEN").integer() > 0);
  CHECK(client("SLOWLOG", "RESET") == "OK");
  CHECK_FALSE(to_string(client("SLOWLOG", "GET")).find("slow\"") != std::string::npos);
}

TEST_CASE("a refusal is logged once for each cause, with a key, and the page lists it") {
  const Cluster cluster;
  const Port admin = free_port();
  const Keyfan proxy(cluster, "admin: 127.0.0.1:" + std::to_string(admin));
  Client client = proxy.client();
  for (const std::string key : {"first\n", "second", "third"}) {
    CHECK(client("BRPOP", key, "other", 1) == error("CROSSSLOT Keys in request don't hash to the same slot"));
    client.pipeline({{"MULTI"},
                     {"INCR", key},
                     {"INCR", "other"},
                     {"EXEC"},
                     {"GET", "keyfan:" + key},
                     {"SHUTDOWN"},
                     {"INCRBY", key, "x"}});
  }
  const std::string log = proxy.log();
  CHECK(count_in(log, "] refused ") == 4);
  CHECK(count_in(log, "a numbered database would serve it") == 1);
  CHECK_THAT(log, Catch::Contains(R"(refused BRPOP on key "first\)"));
  CHECK(count_in(get(admin, "/api/status").body, R"("count":3)") == 4);
}

}  // namespace
}  // namespace keyfan::test
