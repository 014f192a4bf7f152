#include <array>
#include <catch2/catch.hpp>
#include <future>
#include <map>
#include <set>

#include "parts/layout.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

using Members = std::multiset<std::string>;

std::string rule(const std::string& settings) {
  return "cluster:\n  timeout: 20s\nrules: [{name: s, match: 's:*', strategy: bucketed_set, " + settings +
         "}, {name: hot, match: 'hot:*', strategy: replicated}]";
}

Command numbered(int first, int end) {
  Command members;
  members.reserve(end - first);
  for (int i = first; i < end; ++i) members.push_back("m" + std::to_string(i));
  return members;
}

Members members_of(const Command& words) { return {words.begin(), words.end()}; }

Members members_of(const Reply& reply) {
  Members members;
  for (const Reply& member : reply.elements) members.insert(member.text);
  return members;
}

void make_split(Cluster& cluster, Client& client, const std::string& key, const Command& members) {
  client("SADD", key, members);
  wait_until("the set is split", [&] {
    client("SADD", key, members[0]);
    const Reply entries = cluster.direct("XRANGE", key, "-", "+");
    return !entries.is_error() && entries[0][1][1].contains(" stable ") && entries[0][1][1].contains("/0-");
  });
}

TEST_CASE("set: with no rule, the algebra pages through big keys across slots and leaves nothing behind") {
  Cluster cluster;
  const Keyfan proxy(cluster, "cluster:\n  timeout: 20s\n");
  Client client = proxy.client();
  client("SADD", "a", numbered(0, 10000));
  client("SADD", "b", numbered(3000, 13000));
  client("SET", "c", "text", "EX", 1000);

  CHECK(client("SINTERCARD", 2, "a", "b") == 7000);
  CHECK(members_of(client("SDIFF", "a", "b")) == members_of(numbered(0, 3000)));
  CHECK(client("SUNION", "a", "c").is_error("WRONGTYPE"));
  CHECK(client("SMOVE", "a", "b", "m0").is_error("CROSSSLOT"));
  CHECK(client("SUNIONSTORE", "c", "a", "b") == 13000);
  CHECK(cluster.direct("SCARD", "c") == 13000);
  CHECK(client("TTL", "c") == -1);
  CHECK(cluster.keys("keyfan:[is]*").empty());
}

TEST_CASE("set: split keys") {
  Cluster cluster;
  const Keyfan proxy(cluster, rule("split_at: 100"));
  Client client = proxy.client(3);

  // A stored result is split if it is big, and replaces a split key or the value of copies.
  client("SADD", "plain", numbered(0, 6000));
  CHECK(client("SUNIONSTORE", "s:big", "plain") == 6000);
  CHECK(cluster.direct("TYPE", "s:big") == "stream");
  client("SADD", "hot:a", "m1", "m2", "other");
  CHECK(client("SCARD", "hot:a") == 3);
  CHECK(client("SINTERSTORE", "hot:a", "hot:a", "s:big") == 2);
  CHECK(client("SCARD", "hot:a") == 2);
  client("EXPIRE", "s:big", 1000);
  CHECK(client("SINTERSTORE", "s:big", "s:big", "hot:a") == 2);
  CHECK(members_of(cluster.direct("SMEMBERS", "s:big")) == Members{"m1", "m2"});
  CHECK(client("TTL", "s:big") == -1);
  CHECK(client("SORT", "s:absent") == array());

  // Picks are fair, though the 16 buckets differ in size.
  make_split(cluster, client, "s:picks", numbered(0, 120));
  CHECK(client("SREM", "s:picks", numbered(20, 120)) == 100);
  const Members picked = members_of(client("SRANDMEMBER", "s:picks", -20000));
  // Within a bucket the pick is Redis's own, which is uneven in a sparse table.
  std::array<double, 16> picks{};
  std::array<double, 16> sizes{};
  for (const std::string& member : numbered(0, 20)) {
    CHECK(picked.contains(member));
    picks.at(parts::bucket_of(member, 16)) += static_cast<double>(picked.count(member));
    ++sizes.at(parts::bucket_of(member, 16));
  }
  for (std::size_t i = 0; i < sizes.size(); ++i)
    CHECK(picks.at(i) == Approx(1000 * sizes.at(i)).epsilon(0.2));
  CHECK(client("SPOP", "s:picks", 0).elements.empty());
  CHECK(client("SPOP", "s:picks", -1).is_error("ERR value is out of range, must be positive"));
  CHECK(client("SPOP", "s:picks", 1, 1).is_error("ERR syntax error"));
  CHECK(client("SPOP", "s:picks", 7).elements.size() == 7);
  CHECK(client("SISMEMBER", "s:picks", client("SPOP", "s:picks").text) == 0);
  CHECK(client("SPOP", "s:picks", 999).elements.size() == 12);
  CHECK(cluster.direct("EXISTS", "s:picks") == 0);

  // Each member is popped once.
  make_split(cluster, client, "s:queue", numbered(0, 4000));
  const auto drain = [&] {
    Client own = proxy.client();
    Members taken;
    for (Members some; !(some = members_of(own("SPOP", "s:queue", 40))).empty();) taken.merge(some);
    return taken;
  };
  auto other = std::async(std::launch::async, drain);
  Members popped = drain();
  popped.merge(other.get());
  CHECK(popped == members_of(numbered(0, 4000)));
  CHECK(cluster.direct("EXISTS", "s:queue") == 0);

  // Moves in opposite directions neither lose nor double a member.
  make_split(cluster, client, "s:left", numbered(0, 120));
  const auto shuttle = [&](const std::string& from, const std::string& to) {
    Client own = proxy.client();
    std::int64_t moved = 0;
    for (int i = 0; i < 100; ++i) moved += own("SMOVE", from, to, "m0").integer();
    return moved;
  };
  auto back = std::async(std::launch::async, shuttle, "right", "s:left");
  const std::int64_t out = shuttle("s:left", "right");
  const std::int64_t balance = out - back.get();
  CHECK(client("SISMEMBER", "right", "m0") == balance);
  CHECK(client("SISMEMBER", "s:left", "m0") == 1 - balance);
}

TEST_CASE("set: a full cluster refuses additions whole, and still removes") {
  Cluster cluster;
  const Keyfan proxy(cluster, rule("split_at: 100"));
  Client client = proxy.client();
  make_split(cluster, client, "s:a", numbered(0, 200));
  client("SADD", "b", "kept");

  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  for (const Command& write : {command("SADD", "s:a", "new"), command("SMOVE", "s:a", "b", "m0"),
                               command("SUNIONSTORE", "b", "s:a"), command("SUNIONSTORE", "s:a", "b")}) {
    INFO(write[0] << ' ' << write[1]);
    CHECK(client(write).is_error("OOM"));
  }
  CHECK(members_of(client("SUNION", "s:a", "b")) == members_of(command(numbered(0, 200), "kept")));
  CHECK(client("SREM", "s:a", "m0", "m1") == 2);
  CHECK(client("SPOP", "s:a", 500).elements.size() == 198);
  CHECK(client("EXISTS", "s:a") == 0);
}

TEST_CASE("set: a relaxed SMOVE keeps the member in the source until the destination's replica has it") {
  Cluster cluster{{.primaries = 2, .replicas_each = 1}};
  const Keyfan proxy(cluster,
                     "transactions: relaxed\ncluster:\n  timeout: 30s\nrules: [{name: s, match: 's:*', "
                     "strategy: bucketed_set}]");
  const std::string from = cluster.key_on(cluster.node(0), "s:");
  const std::string to = cluster.key_on(cluster.node(1), "s:");
  Client client = proxy.client();
  client("SADD", from, "m");

  Redis& replica = cluster.replica_of(cluster.node(1));
  replica.freeze();
  client.send("SMOVE", from, to, "m");
  wait_until("SMOVE waits for the replica", [&] { return cluster.node(1).stat("blocked_clients") == 1; });
  CHECK(cluster.node(0)("SISMEMBER", from, "m") == 1);
  replica.thaw();
  CHECK(client.read() == 1);
  CHECK(client("SISMEMBER", from, "m") == 0);
  CHECK(client("SISMEMBER", to, "m") == 1);

  const Keyfan impatient(cluster, "rules: [{name: s, match: 's:*', strategy: bucketed_set}]");
  client("SADD", from, "n");
  replica.freeze();
  CHECK(impatient.client()("SMOVE", from, to, "n") == 1);
  replica.thaw();
  CHECK(client("SISMEMBER", from, "n") == 0);
  CHECK(client("SISMEMBER", to, "n") == 1);
}

}  // namespace
}  // namespace keyfan::test
