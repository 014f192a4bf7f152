#include <atomic>
#include <catch2/catch.hpp>

#include "multikey/rename/journal.hpp"
#include "support/crowd.hpp"
#include "support/stored_parts.hpp"

namespace keyfan::test {
namespace {

using namespace std::string_literals;
using rename::journal::Entry;

constexpr std::string_view no_rules = "cluster:\n  timeout: 20s\n";
const std::string rules = std::string{no_rules} + R"(rules:
  - {name: h, match: 'h:*', strategy: bucketed_hash, split_at: 10, buckets: 8}
  - {name: l, match: 'l:*', strategy: segmented_list, split_at: 10, segment: 20}
  - {name: s, match: 's:*', strategy: chunked_string, part_size: 1KiB}
  - {name: b, match: 'b:*', strategy: sharded_bloom, shards: 8, part_size: 4KiB}
  - {name: g, match: 'g.*', strategy: grouped_strings}
)";
constexpr std::int64_t far = 4102444800123;

Command numbered(int count) {
  Command words;
  for (int i = 0; i < count; ++i) words.push_back("e" + std::to_string(i));
  return words;
}

Command leftovers(Cluster& cluster) {
  Command names = cluster.keys("keyfan*");
  std::erase(names, "keyfan:record");
  return names;
}

void wait_until_split(Cluster& cluster, Client& client, const std::string& key, const Command& write) {
  wait_until(key + " is split", [&] {
    client(write);
    return cluster.direct("TYPE", key) == "stream";
  });
}

/// Of a RENAME of "a" to "b", long past its deadline.
Entry abandoned_entry() {
  return {.id = parts::Id{7},
          .replaces = true,
          .source_slot = cluster::slot_of("a"),
          .destination_slot = cluster::slot_of("b"),
          .source = "a",
          .destination = "b"};
}

void leave_parcel(Cluster& cluster, const Entry& entry) {
  cluster.direct("SET", entry.parcel(), "value", "PXAT", far);
  cluster.direct("HSET", "keyfan:renames", text_of(entry.id), entry.text());
}

TEST_CASE("rename: the journal's format") {
  const std::string text = "2 00000000000000ff 1700000000000 renamenx 0 1 3 a \n\0b"s;
  const auto entry = Entry::parse(text).value_or(Entry{});
  CHECK(entry.source == "a \n");
  CHECK(entry.destination == "\0b"s);
  CHECK(entry.text() == text);
  CHECK(entry.parcel() == "keyfan:parcel:{3560}:00000000000000ff");
  CHECK(entry.ticket() ==
        "keyfan:ticket:{" + std::string{cluster::tag_for(entry.destination_slot)} + "}:00000000000000ff");
  CHECK_FALSE(Entry::parse("3" + text.substr(1)));
}

TEST_CASE("rename: plain keys across slots") {
  Cluster cluster;
  const Keyfan one(cluster, no_rules);
  const Keyfan other(cluster, no_rules);
  Client client = one.client();

  // A stream keeps its groups and its expiry.
  client("XADD", "a", "1-1", "f", "v");
  client("XGROUP", "CREATE", "a", "readers", 0);
  client("XREADGROUP", "GROUP", "readers", "ann", "STREAMS", "a", ">");
  client("PEXPIREAT", "a", far);
  const Reply stream = client("XINFO", "STREAM", "a", "FULL");
  CHECK(client("RENAME", "a", "b") == "OK");
  CHECK(client("COPY", "b", "c") == 1);
  CHECK(client("XINFO", "STREAM", "c", "FULL") == stream);
  CHECK(client("PEXPIRETIME", "c") == far);
  CHECK(cluster.keys("?") == Command{"b", "c"});

  // Of several renames of one source, or of several RENAMENX to one name, one wins.
  for (int round = 0; round < 15; ++round) {
    const std::string id = std::to_string(round) + ":";
    client("SET", id, "contested");
    std::atomic<int> renamed = 0;
    std::atomic<int> claimed = 0;
    on_clients(4, one, other, [&](Client& own, int number) {
      const std::string mine = id + std::to_string(number);
      const Reply reply = own("RENAME", id, mine + "new");
      insist(reply == "OK" || reply.is_error("ERR no such key"), reply);
      renamed += reply == "OK" ? 1 : 0;
      own("SET", mine, mine);
      const Reply won = own("RENAMENX", mine, id + "prize");
      claimed += static_cast<int>(won.integer());
      const Reply kept = own("GET", won == 1 ? id + "prize" : mine);
      insist(kept == mine, kept);
    });
    CHECK(renamed.load() == 1);
    CHECK(claimed.load() == 1);
  }
  CHECK(leftovers(cluster).empty());
}

TEST_CASE("rename: another proxy finishes what a dead one left, with no rule") {
  Cluster cluster;
  const Keyfan proxy(cluster);
  const Entry entry = abandoned_entry();
  const std::string spare = entry.last_resort();
  struct Row {
    Command written;  ///< Since the proxy died.
    bool has_ticket;
    std::string home;
  };
  for (const Row& row : {Row{{}, true, "b"}, Row{{"b"}, true, "a"}, Row{{"a"}, true, "b"},
                         Row{{"a", "b"}, true, spare}, Row{{}, false, "a"}, Row{{"a"}, false, spare}}) {
    CAPTURE(row.written, row.has_ticket);
    for (const std::string& name : row.written) cluster.direct("SET", name, "newer");
    if (row.has_ticket) cluster.direct("SET", entry.ticket(), "open");
    leave_parcel(cluster, entry);
    wait_until("the rename is over", [&] { return cluster.direct("EXISTS", "keyfan:renames") == 0; });
    CHECK(cluster.direct("PEXPIRETIME", row.home) == far);
    CHECK(cluster.direct("GETDEL", row.home) == "value");
    for (const std::string& name : row.written) CHECK(cluster.direct("GETDEL", name) == "newer");
    CHECK(leftovers(cluster).empty());
    CHECK(cluster.keys("?").empty());
  }

  // With no name at all to go to, the parcel stays in the journal.
  for (const std::string& name : {"a"s, spare}) cluster.direct("SET", name, "newer");
  leave_parcel(cluster, entry);
  const std::int64_t readings = cluster.calls("hrandfield");
  wait_until("the proxy has tried", [&] { return cluster.calls("hrandfield") >= readings + 30; });
  CHECK(cluster.direct("HLEN", "keyfan:renames") == 1);
  cluster.direct("DEL", "a");
  wait_until("the value is back", [&] { return cluster.direct("GET", "a") == "value"; });
}

TEST_CASE("rename: an abandoned RENAMENX ends under one of its own names, unless both are taken") {
  Cluster cluster;
  const Keyfan proxy(cluster);
  Entry entry = abandoned_entry();
  entry.replaces = false;
  const auto wait_for_end = [&] {
    wait_until("the rename is over", [&] { return leftovers(cluster).empty(); });
  };

  // Its ticket is void, and its source has a new value.
  cluster.direct("SET", "a", "newer");
  leave_parcel(cluster, entry);
  wait_for_end();
  CHECK(proxy.client()("MGET", "a", "b") == array("newer", "value"));
  CHECK(cluster.direct("PEXPIRETIME", "b") == far);

  cluster.direct("SET", "b", "taken");
  leave_parcel(cluster, entry);
  wait_until("the value is kept", [&] { return cluster.direct("GET", entry.last_resort()) == "value"; });
  CHECK(proxy.client()("MGET", "a", "b") == array("newer", "taken"));
}

TEST_CASE("rename: an entry outlasts its ticket, also on the destination's replica") {
  Cluster cluster({.replicas_each = 1});
  const Entry entry = abandoned_entry();
  Redis& primary = cluster.owner(entry.ticket());
  REQUIRE(&primary != &cluster.owner("keyfan:renames"));
  Redis& replica = cluster.replica_of(primary);
  primary.must("SET", entry.ticket(), "used");
  REQUIRE(primary("WAIT", 1, 30'000) == 1);
  replica.must("CLIENT", "PAUSE", 600'000, "WRITE");
  cluster.direct("HSET", "keyfan:renames", text_of(entry.id), entry.text());
  const Keyfan proxy(cluster);
  wait_until("the proxy has tried twice", [&] { return primary.calls("unlink") >= 2; });
  CHECK(cluster.direct("HLEN", "keyfan:renames") == 1);
  replica.must("CLIENT", "UNPAUSE");
  wait_until("the rename is over", [&] { return leftovers(cluster).empty(); });
}

TEST_CASE("rename: a ticket stays until the source's replica knows that the source has ended") {
  Cluster cluster({.replicas_each = 1});
  const Keyfan proxy(cluster, "cluster:\n  timeout: 2s\n");
  Client client = proxy.client();
  Redis& primary = cluster.owner("a");
  REQUIRE(&primary != &cluster.owner("b"));
  Redis& replica = cluster.replica_of(primary);
  client("SET", "a", "value");
  replica.must("CLIENT", "PAUSE", 600'000, "WRITE");
  CHECK(client("RENAME", "a", "b") == "OK");
  CHECK(client("MGET", "a", "b") == array(nil, "value"));

  const Command tickets = cluster.keys("keyfan:ticket:*");
  REQUIRE(tickets.size() == 1);
  CHECK(cluster.direct("GET", tickets[0]) == "used");
  // A failover now would drop the entry, and nothing else tells of the ticket.
  CHECK(cluster.direct("TTL", tickets[0]).integer() > 6 * 86'400);
  replica.must("CLIENT", "UNPAUSE");
  wait_until("the rename is over", [&] { return leftovers(cluster).empty(); });
}

TEST_CASE("rename: a journal that no node uses any more is read too") {
  Cluster cluster;
  const Entry entry = abandoned_entry();
  const std::string tag{cluster::tag_for(cluster::slot_numbered(9 * 10125))};
  cluster.direct("SET", entry.parcel(), "value");
  cluster.direct("HSET", "keyfan:renames:{" + tag + "}", text_of(entry.id), entry.text());
  const Keyfan proxy(cluster);
  wait_until("the rename is over", [&] { return leftovers(cluster).empty(); });
  CHECK(cluster.direct("GET", "a") == "value");
}

TEST_CASE("rename: no third node is needed") {
  Cluster cluster({.replicas_each = 1, .options = {"--cluster-node-timeout", "600000"}});
  const Keyfan proxy(cluster, no_rules);
  Client client = proxy.client();
  for (Redis* third : cluster.primaries()) {
    std::vector<std::string> keys;
    for (Redis* node : cluster.primaries()) {
      if (node != third) keys.push_back(cluster.key_on(*node));
    }
    Redis& replica = cluster.replica_of(*third);
    client("DEL", keys);
    client("SET", keys[0], "value");
    replica.freeze();
    third->freeze();
    CHECK(client("RENAME", keys[0], keys[1]) == "OK");
    CHECK(client("RENAMENX", keys[1], keys[0]) == 1);
    CHECK(client("MGET", keys) == array("value", nil));
    third->thaw();
    replica.thaw();
  }
}

TEST_CASE("rename: a grouped key has its object's TTL") {
  Cluster cluster;
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  client("SET", "g.ann-a", "v");
  client("PEXPIREAT", "g.ann", far);

  CHECK(client("RENAME", "g.ann-a", "g.ann-b") == "OK");
  CHECK(client("RENAMENX", "g.ann-b", "g.ann-c") == 1);
  CHECK(client("COPY", "g.ann-c", "g.ann-d") == 1);
  CHECK(client("RENAMENX", "g.ann-c", "g.ann-d") == 0);
  CHECK(client("RENAME", "g.ann-c", "g.ann-d") == "OK");
  for (const char* name : {"RENAME", "RENAMENX", "COPY"})
    CHECK(client(name, "g.ann-d", "g.bob-d").contains("a string with no TTL"));
  CHECK(cluster.keys("g.*") == Command{"g.ann"});
  CHECK(client("HGETALL", "g.ann") == array("d", "v"));
  CHECK(client("PEXPIRETIME", "g.ann") == far);

  CHECK(client("COPY", "g.ann-d", "copy") == 1);
  CHECK(client("RENAME", "g.ann-d", "plain") == "OK");
  for (const char* name : {"copy", "plain"}) CHECK(client("PEXPIRETIME", name) == far);
  CHECK(client("EXISTS", "g.ann") == 0);
}

TEST_CASE("rename: under traffic, no write is lost and the destination is never absent") {
  Cluster cluster({.replicas_each = 1});
  const Keyfan one(cluster, rules);
  const Keyfan other(cluster, rules);
  Client client = one.client();
  for (const std::string prefix : {"h:", "session:"}) {
    const std::string from = prefix + "old";
    const std::string to = prefix + "new";
    client("HSET", from, numbered(6000));
    client("HSET", to, numbered(100));
    if (prefix == "h:") wait_until_split(cluster, client, from, {"HSET", from, "e0", "e1"});
    std::atomic<int> written = 0;
    std::atomic<bool> over = false;
    on_clients(4, one, other, [&](Client& own, int number) {
      if (number == 0) {
        wait_until("writes are under way", [&] { return written > 10; });
        const Reply reply = own("RENAME", from, to);
        over = true;
        insist(reply == "OK", reply);
      }
      for (int i = 0; !over; ++i) {
        const Reply reply =
            number == 1 ? own("HEXISTS", to, "e0") : own("HSET", from, std::to_string(i * 4 + number), "v");
        insist(reply == 1, reply);
        if (number != 1) ++written;
      }
    });
    CHECK(client("HLEN", from).integer() + client("HLEN", to).integer() == 3000 + written.load());
    CHECK(client("HEXISTS", from, "e0") == 0);
  }
}

TEST_CASE("rename: split keys") {
  Cluster cluster;
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();

  client("HSET", "h:a", numbered(400));
  wait_until_split(cluster, client, "h:a", {"HSET", "h:a", "e0", "e1"});
  client("PEXPIREAT", "h:a", far);
  CHECK(client("COPY", "h:a", "h:b") == 1);
  CHECK(cluster.direct("TYPE", "h:b") == "stream");
  // So that `migrate` knows to reshape it under `auto`.
  CHECK_THAT(cluster.direct("XRANGE", "h:b", "-", "+")[0][1][1].text, Catch::Contains("fixed"));
  CHECK(client("RENAMENX", "h:a", "h:b") == 0);
  CHECK(client("RENAME", "h:a", "plain") == "OK");
  CHECK(cluster.direct("HLEN", "plain") == 200);
  CHECK(cluster.direct("PEXPIRETIME", "plain") == far);
  CHECK(client("HGETALL", "h:b").pairs() == client("HGETALL", "plain").pairs());
  CHECK(stored_parts(cluster, "hash").size() == 8);

  // None of these shows a descriptor, or lets one in.
  const Reply dump = cluster.direct("DUMP", "h:b");
  CHECK(client("DUMP", "h:b").text.size() > dump.text.size());
  CHECK(client("RESTORE", "h:c", 0, dump.text).is_error("ERR keyfan refuses RESTORE"));
  CHECK(client("MIGRATE", "127.0.0.1", cluster.node(0).port(), "h:b", 0, 10)
            .is_error("ERR keyfan does not serve"));
  CHECK(client("RESTORE", "{h:c}", 0, dump.text) == "OK");
  for (const char* name : {"h:c", "h:d"}) {
    CHECK(client("RENAME", "{h:c}", name).is_error("ERR keyfan refuses"));
    CHECK(client("COPY", "{h:c}", name).is_error("ERR keyfan refuses"));
  }
  CHECK(client("EXISTS", "h:c", "h:d") == 0);

  client("RPUSH", "l:a", numbered(1000));
  wait_until("the list has segments", [&] {
    client("LSET", "l:a", 0, "e0");
    return stored_parts(cluster, "list").size() > 40;
  });
  client("LTRIM", "l:a", 75, -66);
  const Reply list = client("LRANGE", "l:a", 0, -1);
  CHECK(client("RENAME", "l:a", "l:b") == "OK");
  wait_until("the list is split again", [&] { return cluster.direct("TYPE", "l:b") == "stream"; });
  CHECK(client("LRANGE", "l:b", 0, -1) == list);

  client("SETRANGE", "s:a", 9'000'000, "end");
  CHECK(client("COPY", "s:a", "s:b") == 1);
  CHECK(client("RENAME", "s:b", "text") == "OK");
  CHECK(cluster.direct("GETRANGE", "text", 8'999'999, -1) == "\0end"s);

  client("BF.MADD", "b:a", numbered(50));
  CHECK(client("RENAME", "b:a", "h:filter").contains("no plain form"));
  CHECK(client("COPY", "b:a", "b:b") == 1);
  CHECK(client("RENAME", "b:b", "b:c") == "OK");
  CHECK(client("BF.MEXISTS", "b:c", "e0", "e49", "stranger") == array(1, 1, 0));
  CHECK(client("BF.INFO", "b:c") == client("BF.INFO", "b:a"));
  CHECK(client("RENAMENX", "b:a", "b:c") == 0);
  CHECK(client("EXISTS", "b:a", "b:b") == 1);

  client("SET", "brief", "v", "EX", 1000);
  for (const char* name : {"brief", "plain", "h:b"})
    CHECK(client("RENAME", name, "g.ann-age").contains("a string with no TTL"));
  CHECK(client("EXISTS", "brief", "plain", "h:b", "g.ann") == 3);
  CHECK(cluster.keys("keyfan:renames*").empty());
}

}  // namespace
}  // namespace keyfan::test
