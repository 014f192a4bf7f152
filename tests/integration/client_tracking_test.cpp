// CLIENT TRACKING, for clients that keep a cache of their own.

#include <catch2/catch.hpp>

#include "support/crowd.hpp"
#include "support/lines.hpp"

namespace keyfan::test {
namespace {

constexpr std::string_view rules = R"(
rules:
  - {name: split, match: 's:*', strategy: bucketed_hash, split_at: 5, buckets: 4}
  - {name: packed, match: 'p:*', strategy: packed_strings, expected_keys: 100000}
  - {name: copied, match: 'r:*', strategy: replicated, cache: 1h}
)";

Array ends(std::string_view key) { return array("invalidate", array(key)); }

/// Reads up to the invalidation of this key. Others may be needless, and come first.
void await_end(Client& client, std::string_view key) {
  while (!(client.read() == ends(key))) {
  }
}

/// The next frame that is no push.
Reply reply_to(Client& client, const Command& words) {
  Reply reply = client(words);
  while (reply.type == Reply::Type::push) reply = client.read();
  return reply;
}

struct Readers {
  void split(const std::string& key) {
    for (int i = 0; i < 30; ++i) writer("HSET", key, i, i);
    wait_until("it is split", [&] { return !(cluster.direct("TYPE", key) == "hash"); });
  }

  Cluster cluster;
  Keyfan proxy{cluster, rules};
  Keyfan other{cluster, rules};
  Client reader = proxy.client(3);
  Client writer = other.client();
};

TEST_CASE_METHOD(Readers, "client tracking: its commands answer as Redis's do") {
  const Redis reference;
  Client expected = reference.client(3);
  for (const char* line : {"CACHING yes",
                           "TRACKING maybe",
                           "TRACKING on PREFIX a",
                           "TRACKING on BCAST OPTIN",
                           "TRACKING on OPTIN OPTOUT",
                           "TRACKING on REDIRECT 9999",
                           "TRACKING on REDIRECT x",
                           "TRACKING on BCAST PREFIX a PREFIX ab",
                           "TRACKING on what",
                           "TRACKING on OPTIN NOLOOP",
                           "CACHING no",
                           "CACHING what",
                           "CACHING yes",
                           "TRACKINGINFO",
                           "GETREDIR",
                           "TRACKING on OPTOUT",
                           "TRACKING on BCAST",
                           "TRACKING off",
                           "TRACKING on BCAST PREFIX b",
                           "TRACKING on BCAST PREFIX bc",
                           "TRACKING on BCAST PREFIX a",
                           "TRACKINGINFO",
                           "TRACKING off",
                           "TRACKINGINFO"}) {
    CAPTURE(line);
    CHECK(reply_to(reader, command("CLIENT", split_line(line))) == expected("CLIENT", split_line(line)));
  }
}

TEST_CASE_METHOD(Readers, "client tracking: a write ends a key of any form, in any database") {
  split("s:big");
  REQUIRE(reader("CLIENT", "TRACKING", "ON") == "OK");
  for (int turn = 0; turn < 3; ++turn) {
    for (const std::string key : {"plain", "p:1", "r:1"}) {
      CHECK_FALSE(reply_to(reader, {"GET", key}).is_error());
      REQUIRE(writer("SET", key, turn) == "OK");
      await_end(reader, key);
    }
    for (const std::string key : {"s:small", "s:big"}) {
      CHECK_FALSE(reply_to(reader, {"HLEN", key}).is_error());
      REQUIRE(writer("HSET", key, "new" + std::to_string(turn), 1) == 1);
      await_end(reader, key);
    }
  }
  REQUIRE(reply_to(reader, {"SELECT", "3"}) == "OK");
  REQUIRE(writer("SELECT", 3) == "OK");
  reply_to(reader, {"EVAL_RO", "return redis.call('GET', KEYS[1])", "1", "k"});
  writer("SET", "k", 1);
  await_end(reader, "k");
}

TEST_CASE_METHOD(Readers, "client tracking: OPTIN, OPTOUT and NOLOOP choose the keys") {
  REQUIRE(reader("CLIENT", "TRACKING", "ON", "OPTIN") == "OK");
  reader.pipeline({{"GET", "{t}no"},
                   {"CLIENT", "CACHING", "YES"},
                   {"MULTI"},
                   {"PTTL", "{t}yes"},
                   {"GET", "{t}yes"},
                   {"EXEC"},
                   {"GET", "{t}nor"}});
  writer.pipeline({{"SET", "{t}no", "1"}, {"SET", "{t}nor", "1"}, {"SET", "{t}yes", "1"}});
  CHECK(reader.read() == ends("{t}yes"));

  reader.pipeline({{"CLIENT", "TRACKING", "OFF"}, {"CLIENT", "TRACKING", "ON", "OPTOUT", "NOLOOP"}});
  reader.pipeline({{"CLIENT", "CACHING", "NO"},
                   {"GET", "{t}no"},
                   {"GET", "{t}own"},
                   {"GET", "{t}yes"},
                   {"SET", "{t}own", "1"}});
  writer.pipeline({{"SET", "{t}no", "2"}, {"SET", "{t}yes", "2"}});
  CHECK(reader.read() == ends("{t}yes"));

  reader.pipeline({{"CLIENT", "TRACKING", "OFF"}, {"CLIENT", "TRACKING", "ON"}, {"GET", "own"}});
  CHECK(reader("SET", "own", 1) == "OK");
  CHECK(reader("PING") == ends("own"));
}

TEST_CASE_METHOD(Readers, "client tracking: BCAST names keys that were never read, through REDIRECT") {
  split("s:big");
  Client listener = proxy.client();
  const std::int64_t id = listener("CLIENT", "ID").integer();
  listener("SUBSCRIBE", "__redis__:invalidate");
  REQUIRE(reader("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", "s:", "PREFIX", "p:", "REDIRECT", id) ==
          "OK");
  const auto hears = [&](const auto& keys) {
    while (!(listener.read() == array("message", "__redis__:invalidate", keys))) {
    }
  };
  writer("HSET", "s:big", 1, "x");
  hears(array("s:big"));
  writer("SET", "p:1", 1);
  hears(nil);
  writer("SELECT", 2);
  writer("SET", "s:far", 1);
  hears(array("s:far"));

  listener.close();
  wait_until("it is told", [&] {
    writer("SET", "s:far", 1);
    return reader.has_input(20ms);
  });
  CHECK(reader.read() == array("tracking-redir-broken", id));
}

TEST_CASE_METHOD(Readers,
                 "client tracking: it holds from its pipeline on, past a refused write and during WAIT") {
  const std::string id = reader("CLIENT", "ID").text;
  const std::vector<Reply> replies =
      reader.pipeline({{"CLIENT", "TRACKING", "ON", "REDIRECT", id, "OPTIN", "NOLOOP"},
                       {"CLIENT", "CACHING", "YES"},
                       {"GET", "k"},
                       {"MSET", "k", "1", "odd"}});
  CHECK(replies[1] == "OK");
  CHECK(replies[3].is_error());
  reader.send("WAIT", 1, 0);
  wait_until("it waits", [&] { return proxy.client()("CLIENT", "LIST", "ID", id).contains("flags=b"); });
  writer("SET", "k", 1);
  CHECK(reader.read() == ends("k"));
}

TEST_CASE("client tracking: BCAST keeps to a user's keys, and to a few prefixes on the nodes") {
  Cluster cluster({.primaries = 1});
  const Keyfan proxy(
      cluster,
      "threads: 1\npassword: root\nusers: [{name: u, password: pw, acl: '~k:mine* +@all', databases: [1]}]");
  const auto tracking = [&](const std::string& prefix) {
    Client client = proxy.client();
    REQUIRE_FALSE(client("HELLO", 3, "AUTH", "u", "pw").is_error());
    wait_until("it tracks",
               [&] { return client("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", prefix) == "OK"; });
    return client;
  };
  Client reader = tracking("k:");
  Client root = proxy.client();
  root.pipeline({{"AUTH", "root"}, {"SET", "k:mine0", "1"}, {"SELECT", "1"}, {"SET", "k:other", "1"}});
  root("SET", "k:mine1", 1);
  CHECK(reader.read() == ends("k:mine1"));

  for (int i = 0; i < 10; ++i) tracking(std::to_string(i));
  CHECK(wait_until([&] { return cluster.stat("tracking_total_prefixes") <= 64; }));
}

TEST_CASE_METHOD(Readers, "client tracking: what may have gone unheard drops everything") {
  REQUIRE(reader("CLIENT", "TRACKING", "ON") == "OK");
  const auto drops_all = [&](const std::function<void()>& change) {
    wait_until("it is watched", [&] {
      return reply_to(reader, {"GET", "absent"}) == nil && reader("PING") == "PONG";
    });
    change();
    CHECK(reader.read() == array("invalidate", nil));
  };
  drops_all([&] { cluster.owner("absent")("FLUSHALL"); });
  drops_all(
      [&] { cluster.move_slot(cluster.slot_of("absent"), cluster.other_than(cluster.owner("absent"))); });
  drops_all([&] { cluster.owner("absent")("CLIENT", "KILL", "TYPE", "normal"); });
}

TEST_CASE_METHOD(Readers, "client tracking: no invalidation overtakes the value that it ends") {
  const std::string key = GENERATE("plain", "s:big");
  if (key == "s:big") split(key);
  REQUIRE(reader("CLIENT", "TRACKING", "ON") == "OK");
  for (int turn = 0; turn < 300; ++turn) {
    reader.send("HGET", key, "f");
    const std::string value = std::to_string(turn);
    REQUIRE_FALSE(writer("HSET", key, "f", value).is_error());
    Reply kept = reader.read();
    while (kept.type == Reply::Type::push) kept = reader.read();
    if (!(kept == value)) CHECK(reader.read().type == Reply::Type::push);
  }
}

}  // namespace
}  // namespace keyfan::test
