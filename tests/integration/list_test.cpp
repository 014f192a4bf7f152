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
    "rules: [{name: l, match: 'l:*', strategy: segmented_list, split_at: 20, segment: 10}]";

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
  CHECK(client("SORT", "l:a").is_error("ERR keyfan refuses SORT"));
  const parts::Layout layout = fill(cluster, client, "l:a");
  const std::string directory = layout.name(parts::segments::directory);
  CHECK(cluster.direct("ZCARD", directory) == 30);
  CHECK(client("MEMORY", "USAGE", "l:a").integer() > 29 * 100);

  CHECK(client("LTRIM", "l:a", 25, 274) == "OK");
  CHECK(cluster.direct("ZCARD", directory) == 27);
  CHECK(client("LRANGE", "l:a", 0, -1).strings() == numbers(25, 275));
  wait_until("trimmed segments are freed", [&] { return stored_lists(cluster).size() == 26; });

  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  CHECK(client("RPUSH", "l:a", "x").is_error("OOM"));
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

TEST_CASE("list: an existing list is split, and edited beyond a page of its directory") {
  Cluster cluster;
  cluster.direct("RPUSH", "l:a", "x", numbers(0, 3000), "x", numbers(3000, 3100), "x", numbers(3100, 3200));
  const Keyfan proxy(cluster, rules);
  Client client = proxy.client();
  client("RPUSH", "l:a", "x");
  wait_until("the list is spread", [&] { return cluster.keys("keyfan:[0-9]*").size() > 320; });

  CHECK(client("LINSERT", "l:a", "AFTER", "2900", "y") == 3205);
  CHECK(client("LPOS", "l:a", "y") == 2902);
  CHECK(client("LINSERT", "l:a", "AFTER", "none", "y") == -1);
  CHECK(client("LREM", "l:a", -1, "y") == 1);
  CHECK(client("LREM", "l:a", -9, "x") == 4);
  CHECK(client("LRANGE", "l:a", 0, -1).strings() == numbers(0, 3200));
}

TEST_CASE("list: the scan enters segments that the index lost, and a lost segment is an error") {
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
  CHECK(client("LRANGE", "l:a", 0, -1).is_error("ERR a segment"));
  CHECK(client("LPOS", "l:a", "299").is_error("ERR a segment"));
  CHECK(client("LTRIM", "l:a", 30, -1) == "OK");
  CHECK(client("LPOP", "l:a") == "30");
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
