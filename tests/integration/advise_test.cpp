#include <catch2/catch.hpp>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;

Command numbers(int count) {
  Command words;
  for (int i = 0; i < count; ++i) append(words, i);
  return words;
}

TEST_CASE("advise: it reads replicas, writes nothing, and prints a file for include") {
  Cluster nodes({.primaries = 2, .replicas_each = 1});
  nodes.direct("HSET", "cart:17", numbers(12'000));
  nodes.direct("SET", "cart:17:lock", "x");
  nodes.direct("SADD", "odd\xff*\n", numbers(6000));
  nodes.direct("ZADD", "board", numbers(12'000));
  nodes.direct("RPUSH", "feed:{ann}", numbers(6000));
  nodes.direct("SET", "page:home", std::string(2'000'000, 'x'));
  nodes.direct("SETBIT", "active:2031-05-17", 20'000'000, 1);
  nodes.direct("XADD", "events", "*", "f", std::string(2'000'000, 'x'));
  nodes.direct("SADD", "keyfan:own", numbers(6000));
  wait_until("the replicas have every key", [&] {
    return nodes.node(0).keys() == nodes.node(2).keys() && nodes.node(1).keys() == nodes.node(3).keys();
  });
  for (std::size_t primary = 0; primary < 2; ++primary) {
    wait_until("the slot map lists both replicas", [&] {
      const Reply slots = nodes.node(primary)("CLUSTER", "SLOTS");
      return slots[0].size() == 4 && slots[1].size() == 4;
    });
  }

  const TempDir directory;
  const std::string yaml =
      "listen: " + std::to_string(free_port()) + "\ncluster: {timeout: 20s, seeds: " + nodes.seeds() + "}\n";
  const Command advise{"advise", "--config", directory.write("keyfan.yaml", yaml)};
  const std::int64_t changes = nodes.stat("rdb_changes_since_last_save");
  const Outcome outcome = run_keyfan(advise);
  INFO(outcome.err << outcome.out);
  REQUIRE(outcome.status == 0);
  CHECK(nodes.stat("rdb_changes_since_last_save") == changes);
  CHECK(nodes.calls("type") == 0);
  CHECK_THAT(outcome.err, Contains("no hot keys from a proxy") && Contains("measuring keys: done, 9 keys"));
  CHECK_THAT(outcome.out, Contains("\"events\" is a stream") && !Contains("keyfan:own"));

  directory.write("advice.yaml", outcome.out);
  const Outcome checked =
      run_keyfan({"check", "--config", directory.write("both.yaml", yaml + "include: [advice.yaml]\n")});
  CHECK(checked.status == 0);
  CHECK(checked.err.empty());
  for (const char* rule : {"\"cart:[0-9]\" -> bucketed_hash", "-> bucketed_set", "\"board\" -> bucketed_zset",
                           "\"feed:{*}\" -> segmented_list", "\"page:home\" -> chunked_string",
                           "\"active:*\" -> sharded_bitmap"})
    CHECK_THAT(checked.out, Contains(rule));

  // One replica loses its primary, and the other fails once the scan has begun.
  nodes.node(2).must("CONFIG", "SET", "masteruser", "nobody", "masterauth", "wrong");
  nodes.node(2).must("CLIENT", "KILL", "TYPE", "master");
  nodes.node(3).must("ACL", "SETUSER", "default", "-scan");
  const Outcome again = run_keyfan(advise);
  CHECK_THAT(again.err, Contains("no replica of " + nodes.node(0).address()) &&
                            Contains("replica " + nodes.node(3).address() + " failed"));
  CHECK_THAT(again.out,
             Contains("bucketed_hash") && Contains("sharded_bitmap") && Contains("chunked_string"));
  CHECK(nodes.stat("rdb_changes_since_last_save") == changes);

  nodes.on_primaries("ACL", "SETUSER", "default", "-memory", "resetkeys", "~keyfan:*", "~cart:*");
  CHECK_THAT(run_keyfan(advise).out, Contains("bucketed_hash") && Contains("Not covered: 6 keys"));

  nodes.node(1).must("ACL", "SETUSER", "default", "-type");
  const Outcome failed = run_keyfan(advise);
  CHECK(failed.status == 1);
  CHECK(failed.out.empty());
  CHECK_THAT(failed.err, Contains("cannot scan " + nodes.node(1).address()));
  for (const Command& mistake : {Command{"--proxy", "a b"}, Command{"--rate", "-1"}})
    CHECK(run_keyfan(command(advise, mistake)).status == 2);
}

TEST_CASE("advise: it suggests no split for a big key that the proxy sees watched") {
  Cluster nodes({.primaries = 1});
  const Keyfan proxy(nodes, "cluster:\n  timeout: 20s\n");
  for (const char* key : {"watched", "scripted"}) nodes.direct("HSET", key, numbers(12'000));
  Client client = proxy.client();
  std::string advice;
  wait_until("the advice knows of the WATCH", [&] {
    client.pipeline({{"EVAL", "return 1", "1", "scripted"}, {"WATCH", "watched"}, {"UNWATCH"}});
    advice = proxy.run("advise").out;
    return advice.find("would only keep it whole, since it gets WATCH") != std::string::npos;
  });
  CHECK_THAT(advice, !Contains("match: \"watched\"") &&
                         Contains("match: \"scripted\", strategy: bucketed_hash") &&
                         Contains("EVAL leaves it split only if"));
}

TEST_CASE("advise: it asks a proxy for hot keys, with its password and TLS") {
  Cluster nodes({.primaries = 1});
  const TempDir files;
  const std::string pem = files.path("proxy.pem");
  const std::string key = files.path("proxy.key");
  REQUIRE(run(command("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=proxy",
                      "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", pem))
              .status == 0);
  const Keyfan proxy(nodes,
                     "password: secret\nwarn_at: {requests: 100}\ncluster:\n  timeout: 20s\n"
                     "tls: {certificate: " +
                         pem + ", key: " + key + "}\n");
  nodes.direct("SET", "flags", "x");
  const Command reads = command("redis-cli", "-p", proxy.port(), "--tls", "--cacert", pem, "-a", "secret",
                                "-r", 2000, "GET", "flags");
  wait_until("the advice has a cache", [&] {
    REQUIRE(run(reads).status == 0);
    const Outcome outcome = proxy.run("advise");
    REQUIRE_THAT(outcome.err, !Contains("no hot keys"));
    return outcome.out.find("match: \"flags\", cache:") != std::string::npos;
  });
  const std::string elsewhere = "127.0.0.1:" + std::to_string(free_port());
  CHECK_THAT(proxy.run("advise", {"--proxy", elsewhere}).err, Contains("a proxy at " + elsewhere));
}

}  // namespace
}  // namespace keyfan::test
