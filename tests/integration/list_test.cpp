#include <algorithm>
#include <atomic>
#include <catch2/catch.hpp>
#include <future>
#include <numeric>

#include "parts/janitor.hpp"
#include "parts/segments.hpp"
#include "support/driver.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

constexpr std::string_view rules =
    "cluster:\n  timeout: 20s\n"
    "rules: [{name: l, match: 'l:*', strategy: segmented_list, split_at: 20, segment: 10},\n"
    "  {name: e, match: 'e:*', strategy: segmented_list, split_at: 20, segment: 10, evictable: true},\n"
    "  {name: p, match: 'p:*', strategy: segmented_list, split_at: 20, segment: 2}]";

Command numbers(int from, int to) {
  Command words;
  for (int i = from; i < to; ++i) words.push_back(std::to_string(i));
  return words;
}

/// Segments and ends that hold elements.
std::vector<std::string> stored_lists(Cluster& cluster) {
  std::vector<std::string> names = cluster.keys("keyfan:[0-9]*");
  std::erase_if(names, [&](const std::string& name) { return cluster.direct("TYPE", name) != "list"; });
  return names;
}

/// Makes a list of the numbers below 300: a head of 10, and 29 segments.
parts::Layout fill(Cluster& cluster, Client& client, const std::string& key) {
  client("RPUSH", key, numbers(0, 300));
  wait_until("the list is split", [&] { return cluster.direct("TYPE", key) == "stream"; });
  const std::string text = cluster.direct("XRANGE", key, "-", "+")[0][1][1].text;
  parts::Layout layout = parts::Descriptor::parse(text).value_or(parts::Descriptor{}).layout;
  wait_until("the list is spread",
             [&] { return cluster.direct("LLEN", layout.name(parts::segments::head)) == 10; });
  return layout;
}

TEST_CASE("list: the stored names are format 1") {
  const parts::Layout list{.kind = parts::Kind::list, .rule = 3, .parts = parts::segments::own_parts()};
  CHECK(list.parts.text() == "0,16384,32768,49152");
  for (const std::uint32_t part : list.parts.list()) CHECK(list.slot(part) == list.start);
  CHECK(parts::segments::layout_of(list, parts::Id{0x5c1f0e8a9b7d7c42}).text() ==
        "list/3/5c1f0e8a9b7d7c42/15426/0/");
}

TEST_CASE("list: ends and trims read no segment, work on a full cluster, and leave nothing behind") {
  Cluster cluster;
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  const parts::Layout layout = fill(cluster, client, "l:a");
  const std::string directory = layout.name(parts::segments::directory);
  CHECK(cluster.direct("ZCARD", directory) == 30);
  CHECK(client("MEMORY", "USAGE", "l:a").integer() > 29 * 100);
  CHECK_THAT(proxy.run("explain", {"LRANGE", "l:a", "0", "-1"}).out, Catch::Contains("29 segments"));

  CHECK(client("LTRIM", "l:a", 25, 274) == "OK");
  CHECK(cluster.direct("ZCARD", directory) == 27);
  CHECK(client("LRANGE", "l:a", 0, -1).strings() == numbers(25, 275));
  wait_until("trimmed segments are freed", [&] { return stored_lists(cluster).size() == 26; });

  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  for (const Command& write : {command("RPUSH", "l:a", "x"), command("LPUSHX", "l:a", numbers(0, 2000)),
                               command("LSET", "l:a", 100, "x"), command("LINSERT", "l:a", "AFTER", 100, "x"),
                               command("RPOPLPUSH", "l:a", "l:a")}) {
    INFO(write[0]);
    CHECK(client(write).is_error("OOM"));
  }
  CHECK(client("LRANGE", "l:a", 0, -1).strings() == numbers(25, 275));
  CHECK(client("LPOP", "l:a", 20).strings() == numbers(25, 45));
  CHECK(client("LTRIM", "l:a", 7, -1) == "OK");
  CHECK(client("LLEN", "l:a") == 223);
  CHECK(client("DEL", "l:a") == 1);
  cluster.on_primaries("CONFIG", "SET", "maxmemory", 0);
  wait_until("all is freed", [&] { return stored_lists(cluster).empty(); });

  fill(cluster, client, "l:b");
  client("EXPIRE", "l:b", 1000);
  CHECK(client("LPOP", "l:b", 1000).strings() == numbers(0, 300));
  CHECK(cluster.direct("EXISTS", "l:b") == 0);
}

TEST_CASE("list: an existing list is split, and read and changed over several pages of its directory") {
  Cluster cluster;
  Redis plain;
  const Command contents = command("x", numbers(0, 1100), "x", numbers(1100, 1300), "x", numbers(1300, 2400));
  cluster.direct("RPUSH", "p:a", contents);
  plain("RPUSH", "p:a", contents, "x");
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  client("RPUSH", "p:a", "x");
  wait_until("the list is spread", [&] { return cluster.keys("keyfan:[0-9]*").size() > 1200; });

  const std::vector<Command> commands{command("LINSERT", "p:a", "AFTER", 1000, "y"),
                                      command("LINSERT", "p:a", "BEFORE", 1400, "y"),
                                      command("LINSERT", "p:a", "AFTER", 2300, "y"),
                                      command("LINSERT", "p:a", "AFTER", "none", "y"),
                                      command("LPOS", "p:a", "y", "COUNT", 0),
                                      command("LPOS", "p:a", "x", "RANK", -2, "COUNT", 2),
                                      command("LSET", "p:a", 1200, "z"),
                                      command("LRANGE", "p:a", 101, -102),
                                      command("LREM", "p:a", 1, 900),
                                      command("LREM", "p:a", 1, 901),
                                      command("LREM", "p:a", -2, "y"),
                                      command("LREM", "p:a", -9, "x"),
                                      command("LTRIM", "p:a", 601, -604),
                                      command("RPOP", "p:a", 530),
                                      command("LTRIM", "p:a", 1, 0),
                                      command("EXISTS", "p:a")};
  for (const Command& words : commands) {
    INFO(words[0] << ' ' << words.back());
    REQUIRE(client(words) == plain(words));
    REQUIRE(client("LRANGE", "p:a", 0, -1) == plain("LRANGE", "p:a", 0, -1));
  }
}

TEST_CASE("list: pushes pass a job that a dead proxy left, and any other command finishes it") {
  Cluster cluster;
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  const parts::Layout layout = fill(cluster, client, "l:a");
  const std::string notes = layout.name(parts::segments::notes);
  const std::string directory = layout.name(parts::segments::directory);

  cluster.direct("HSET", notes, "job", "250 trim 15 25");
  CHECK(client("RPUSH", "l:a", 275) == 261);
  CHECK(client("LRANGE", "l:a", 0, -1).strings() == command(numbers(0, 10), numbers(25, 276)));

  // The third segment is being cut to 4 elements, and the two before it have yet to follow.
  const Reply third = cluster.direct("ZRANGE", directory, 2, 2);
  const std::int64_t position = std::stoll(cluster.direct("ZSCORE", directory, third[0].text).text);
  cluster.direct("ZADD", directory, "+inf", third[0].text);
  cluster.direct("HSET", notes, "job",
                 "244 shift 0 1 6 " + std::to_string(position + 6) + ' ' + third[0].text + "=4 ");
  CHECK(client("LLEN", "l:a") == 255);
  CHECK(client("LMPOP", 1, "l:a", "LEFT", "COUNT", 40)[1].strings() ==
        command(numbers(0, 10), numbers(25, 44), numbers(50, 61)));
  CHECK(cluster.direct("HEXISTS", notes, "job") == 0);
}

TEST_CASE("list: segments may be evicted only while an evictable list expires, and then the list goes") {
  Cluster cluster{{.options = {"--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru"}}};
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  const auto with_ttl = [&] {
    return std::ranges::count_if(stored_lists(cluster), [&](const std::string& name) {
      return cluster.direct("TTL", name).integer() > 1'000'000'000;
    });
  };
  fill(cluster, client, "l:kept");
  client("EXPIRE", "l:kept", 1000);
  fill(cluster, client, "e:a");
  CHECK(with_ttl() == 0);
  CHECK(client("EXPIRE", "e:a", 1000) == 1);
  CHECK(with_ttl() == 29);
  client("RPUSH", "e:a", numbers(300, 400));
  wait_until("new segments have TTLs", [&] { return with_ttl() == 38; });
  CHECK(client("PERSIST", "e:a") == 1);
  CHECK(client("PERSIST", "l:kept") == 1);
  CHECK(with_ttl() == 0);
  CHECK(client("LRANGE", "e:a", 0, -1).strings() == numbers(0, 400));

  CHECK(client("EXPIRE", "e:a", 1000) == 1);
  Redis& full = cluster.other_than(cluster.owner("e:a"));
  full.must("CONFIG", "SET", "maxmemory", 1);
  wait_until("its segments are evicted", [&] {
    return !full("INFO", "keyspace").contains("expires=") || full("INFO", "keyspace").contains("expires=0");
  });
  full.must("CONFIG", "SET", "maxmemory", "1gb");
  CHECK(client("LPOP", "e:a", 400) == client("LPOP", "e:absent", 400));
  CHECK(client("RPUSH", "e:a", "new") == 1);
  CHECK(client("LRANGE", "l:kept", 0, -1).strings() == numbers(0, 300));
}

TEST_CASE("list: a list that only waiting clients fill is split, and they go on filling it") {
  Cluster cluster;
  const Keyfan proxy(cluster, rules);
  Client producer = proxy.client();
  Client consumer = proxy.client();
  int count = 0;
  const auto pass_one = [&] {
    consumer.send("BLMOVE", "l:{q}in", "l:{q}out", "LEFT", "RIGHT", 0);
    wait_until("the consumer waits", [&] { return cluster.stat("blocked_clients") == 1; });
    producer("RPUSH", "l:{q}in", count);
    REQUIRE(consumer.read() == std::to_string(count++));
    return cluster.direct("TYPE", "l:{q}out") == "stream";
  };
  wait_until("the destination is split", pass_one);
  for (int i = 0; i < 3; ++i) pass_one();
  CHECK(producer("LRANGE", "l:{q}out", 0, -1).strings() == numbers(0, count));
}

TEST_CASE("list: the scan enters segments that the index lost, and a lost segment is one error") {
  Cluster cluster;
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  const parts::Layout layout = fill(cluster, client, "l:a");
  for (const std::string& name : cluster.keys("keyfan:index:*")) cluster.direct("DEL", name);

  Driver drive{cluster};
  parts::Recalls recalls;
  parts::Store store{drive, recalls, 1};
  drive(store.look("l:a"));
  parts::StrayScan scan{store};
  drive(scan.after_flush());
  CHECK(client("LRANGE", "l:a", 0, -1).strings() == numbers(0, 300));

  const std::string second = cluster.direct("ZRANGE", layout.name(parts::segments::directory), 1, 1)[0].text;
  const parts::Id id{std::stoull(second, nullptr, 16)};
  CHECK(drive(parts::index::contains(drive, id)));
  cluster.direct("DEL", parts::segments::layout_of(layout, id).name(0));
  CHECK(client("LPOP", "l:a", 20).strings() == numbers(0, 20));
  CHECK(client("LPOP", "l:a").is_error("ERR a segment"));
  proxy.wait_for_log("goes on without its elements");
  CHECK(client("LPOP", "l:a") == "30");
  CHECK(client("LRANGE", "l:a", 0, -1).strings() == numbers(31, 300));
}

TEST_CASE("list: pipelined pushes keep their order while the list's slot migrates") {
  Cluster cluster;
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  const parts::Layout layout = fill(cluster, client, "l:1");
  REQUIRE(client("RPUSH", "l:1", 300) == 301);
  Redis& source = cluster.owner("l:1");
  SlotMove move = cluster.begin_move(cluster.slot_of("l:1"), cluster.other_than(source));
  move.move_key(layout.name(parts::segments::head));
  // Each is sent at another point between the retries of those before it.
  for (int i = 301; i < 311; ++i) {
    const std::int64_t errors = source.stat("total_error_replies");
    client.send(command("RPUSH", "l:1", i));
    wait_until("a push is turned back", [&] { return source.stat("total_error_replies") > errors; });
  }
  move.finish();
  for (int i = 301; i < 311; ++i) CHECK(client.read() == i + 1);
}

TEST_CASE("list: a reliable queue on two proxies delivers each item once, in order") {
  Cluster cluster;
  const Keyfan one(cluster, rules);
  const Keyfan two(cluster, rules);
  Client producer = one.client();
  fill(cluster, producer, "l:{q}todo");
  // Items in progress come to lie behind these, which nobody acknowledges.
  for (int i = 0; i < 6; ++i) producer("RPUSH", "l:{q}doing", Command(10, "stuck"));

  constexpr int total = 700;
  std::atomic<int> left = total;
  const auto consume = [&](const Keyfan* proxy) {
    Client client = proxy->client();
    std::vector<int> taken;
    while (left-- > 0) {
      const std::string item = client("BLMOVE", "l:{q}todo", "l:{q}doing", "LEFT", "RIGHT", 30).text;
      taken.push_back(client("LREM", "l:{q}doing", 1, item) == 1 ? std::stoi(item) : -1);
    }
    return taken;
  };
  std::vector<std::future<std::vector<int>>> consumers;
  for (const Keyfan* proxy : {&one, &two, &two})
    consumers.push_back(std::async(std::launch::async, consume, proxy));
  for (int i = 300; i < total; i += 4)
    REQUIRE(producer("RPUSH", "l:{q}todo", numbers(i, i + 4)).integer() > 0);

  std::vector<int> all;
  for (auto& consumer : consumers) {
    const std::vector<int> taken = consumer.get();
    CHECK(std::ranges::is_sorted(taken));
    all.insert(all.end(), taken.begin(), taken.end());
  }
  std::ranges::sort(all);
  std::vector<int> expected(total);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(all == expected);
  CHECK(producer("EXISTS", "l:{q}todo") == 0);
  CHECK(producer("LLEN", "l:{q}doing") == 60);
}

}  // namespace
}  // namespace keyfan::test
